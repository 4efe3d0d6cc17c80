import { render } from "preact";

render(
  <p>
    Kumi is serving. <a href="/openapi.json">/openapi.json</a> describes its API.
  </p>,
  document.getElementById("app") ?? document.body,
);
