import { render } from "preact";
import { App } from "./app.tsx";
import { applyTheme, savedTheme } from "./state/theme.ts";

applyTheme(savedTheme());
render(<App />, document.getElementById("app") ?? document.body);
