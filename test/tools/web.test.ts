import { describe, expect, test } from "vitest";
import { TeamConfig } from "../../src/records/team-file/config.ts";
import { hostRefusal } from "../../src/tools/builtin/web.ts";
import { checkMaySave } from "../../src/tools/builtin/web-download.ts";
import { serverTools } from "../../src/tools/builtin/web-search.ts";
import { mediaIn, PNG, use } from "../mcp/helpers.ts";
import { newTeam, newTenant } from "../support/api.ts";
import { newCrew, rules } from "../support/crew.ts";
import { call, script, serve } from "../support/model.ts";

const request = (url, more = {}) => call("http_request", { url, ...more });
const openCrew = (config = {}, options = {}) =>
  newCrew({ lead: script() }, { network: { allow: ["127.0.0.1"] }, ...config }, options);
const page = (body, type, status = 200) =>
  serve(() => new Response(body, { status, headers: { "content-type": type } })).url;
const redirect = (location) => serve(() => new Response(null, { status: 302, headers: { location } })).url;

describe("http_request", () => {
  test.for([
    ["api.example.com", "https://API.example.com.:8443/a", true],
    ["API.example.com:443", "http://api.example.com", true],
    ["example.com", "https://api.example.com", false],
    ["example.com", "https://example.com.other.test", false],
    ["*.example.com", "https://a.b.example.com", true],
    ["*.example.com", "https://notexample.com", false],
    ["例え.test", "https://xn--r8jz45g.test", true],
    ["*", "https://any.test", true],
  ])("the entry %s, for %s: %s", ([entry, url, isAllowed]) => {
    expect(hostRefusal({ allow: [entry] }, new URL(url)) === null).toBe(isAllowed);
  });

  test("an entry that is not a host is refused", async () => {
    const { json } = await (await newTeam()).raw("PUT", "", {
      network: { allow: ["https://example.com/a"] },
    });
    expect(json.error.message).toMatch(/network.allow\[0\].*no scheme/);
  });

  test("a host that is not allowed is denied, whatever the rules and the method", async () => {
    const { url, requests } = serve();
    const crew = await newCrew({ lead: script() }, rules({ tool: "http_request", behavior: "allow" }));
    for (const { text } of await use(crew, request(url), request(url, { method: "POST" })))
      expect(text).toMatch(/^Denied.*network.allow/);
    expect(requests).toEqual([]);
    expect(crew.brains.lead.turns[0].tools).not.toContain("web_search");
  });

  test("saves a download, whole or not at all, for a member who may write there", async () => {
    const body = "0123456".repeat(400_000);
    const { url, requests } = serve(() => new Response(body, { headers: { "content-type": "text/csv" } }));
    const crew = await openCrew(rules({ tool: "write_file", path: "vault/**", behavior: "deny" }));
    const results = await use(
      crew,
      request(url, { save_to: "data/a.csv" }),
      request(page("gone", "text/plain", 404), { save_to: "data/a.csv" }),
      request(url, { save_to: "vault/a.csv" }),
    );
    expect(results.map(({ text }) => text)).toEqual(
      [/Saved 2800000 bytes \(text\/csv\) to data\/a.csv/, /^Failed: HTTP 404/, /may not be saved/].map(
        (it) => expect.stringMatching(it),
      ),
    );
    expect([(await crew.read("data/a.csv")) === body, requests.length]).toEqual([true, 1]);
    const [{ text }] = await use(await openCrew({ tools: ["http_request"] }), request(url, { save_to: "a" }));
    expect(text).toMatch(/needs the write_file tool/);
    const profile = { lineage: ["lead"], subagent: { tools: ["http_request", "edit_file"] } };
    expect(() => checkMaySave({ config: TeamConfig.parse({}), profile }, "a")).toThrow(
      /needs the write_file tool/,
    );
  });

  test("each redirect is checked", async () => {
    const crew = await openCrew();
    const target = page("arrived", "text/plain");
    const [inside, outside] = await use(
      crew,
      request(redirect(target)),
      request(redirect("http://localhost:9/")),
    );
    expect(inside.text).toMatch(new RegExp(`^Done: HTTP 200 from ${target}.*arrived$`, "s"));
    expect(outside.text).toMatch(/redirect was refused: localhost is not in/);
  });

  test("resolves no secret, and says nothing of the tenant", async () => {
    const tenant = await newTenant();
    await tenant.put("/secrets/KEY", { value: "the-value" });
    const { url, requests } = serve();
    await use(
      await openCrew({}, { tenant }),
      request(`${url}?k=\${secret:KEY}`, { headers: { "x-key": "${secret:KEY}" } }),
    );
    expect(requests[0].query).toEqual({ k: "${secret:KEY}" });
    expect(requests[0].headers).toEqual({ accept: "*/*", "user-agent": "Kumi", "x-key": "${secret:KEY}" });
  });

  test("refuses bad input without sending it", async () => {
    const { url, requests } = serve();
    const calls = [
      request("not a url"),
      request("data:text/plain,hello"),
      request(url.replace("//", "//user:pass@")),
      request(url, { body: "a" }),
      request(url, { headers: { "Kumi-Context": "forged" } }),
      request(url, { headers: { "X-HTTP-Method-Override": "DELETE" } }),
      request(url, { headers: { a: "b\r\nc: d" } }),
    ];
    const results = await use(await openCrew(), ...calls);
    expect(results.filter(({ text }) => /not valid|^Denied/.test(text))).toHaveLength(calls.length);
    expect(requests).toEqual([]);
  });

  test("a POST waits for approval", async () => {
    const { url, requests } = serve();
    const crew = await openCrew();
    crew.brains.lead.think = script(request(url, { method: "post", body: { a: 1 } }));
    const job = await crew.start();
    const { id, payload } = await crew.pending();
    expect([payload.destination, requests]).toEqual([`POST ${url}`, []]);
    await crew.post(`/requests/${id}/decision`, { approve: true });
    await crew.end(job);
    expect(requests).toMatchObject([
      { method: "POST", json: { a: 1 }, headers: { "content-type": "application/json" } },
    ]);
  });

  test("HTML is readable text, with whole links", async () => {
    const html = `<html><head><title>Tea</title><style>p{}</style><script>run()</script></head><body><h1>Green &amp; black</h1>
      <p>See <a href="/more">more</a>.</p><table><tr><th>Kind<th>Yen<tr><td>Sencha<td>500</table></body></html>`;
    const [{ text }] = await use(await openCrew(), request(page(html, "text/html")));
    expect(text.split("\n").filter(Boolean).slice(2)).toEqual([
      "Tea",
      "Green & black",
      "See more [http://127.0.0.1:9/more].",
      "Kind | Yen |",
      "Sencha | 500 |",
    ]);
  });

  test("reads charsets, shows images, and names what it cannot show", async () => {
    const tea = [0x92, 0x83];
    const ascii = (words) => [...new TextEncoder().encode(words)];
    const pages = [
      [Uint8Array.from(tea), "text/plain; charset=Shift_JIS", /茶$/],
      [Uint8Array.from([...ascii('<meta charset="shift_jis"><p>'), ...tea]), "text/html", /茶$/],
      [Uint8Array.of(0xff, 0xfe, 0x36, 0x83), "text/plain", /茶$/],
      ["茶", "text/plain; charset=unheard-of", /茶$/],
      [Uint8Array.of(1, 0, 2), "application/zip", /3 bytes of binary/],
      [Buffer.from(PNG, "base64"), "image/png", /attached/],
      [`${"<div>".repeat(20_000)}deep`, "text/html", /^Done/],
      [`<p>start</p><!--${"x".repeat(3_000_000)}-->`, "text/html", /over the limit of 2 MB.*start/s],
    ];
    const crew = await openCrew();
    const results = await use(crew, ...pages.map(([body, type]) => request(page(body, type))));
    expect(results.map(({ text }) => text)).toEqual(pages.map(([, , shown]) => expect.stringMatching(shown)));
    expect(mediaIn(crew.brains.lead.turns[1])).toMatchObject([{ source: { data: PNG } }]);
  });

  test("a page that would take more than an isolate has is read in part", async () => {
    const pages = [
      page(`start${"<div>".repeat(400_000)}`, "text/html"),
      page(`start${"<blockquote>".repeat(190)}${"x<br>".repeat(400_000)}`, "text/html"),
      `${page(`start${'<a href="#x">x</a><a href="?">x</a>'.repeat(50_000)}`, "text/html")}?${"q".repeat(4000)}`,
      page(`start${'<a href="/x">'.repeat(900)}${"x ".repeat(500_000)}`, "text/html"),
      page(`start<ul>${'<li><a href="/x">x</a>'.repeat(5000)}</ul>`, "text/html"),
    ];
    const results = await use(await openCrew(), ...pages.map((url) => request(url)));
    for (const { text } of results) expect(text).toMatch(/^Done.*\nstart/s);
    expect(results.map(({ text }) => text.includes("too intricate"))).toEqual([
      true,
      true,
      true,
      true,
      false,
    ]);
  });

  test("a POST that is cut off, or whose redirect fails, is reported to the model and the job as in doubt", async () => {
    const crew = await openCrew(rules({ tool: "http_request", behavior: "allow" }));
    const redirects = [page("Gone.", "text/plain", 404), "data:text/plain,refused"].map(redirect);
    const urls = [...redirects, "http://127.0.0.1:9/nothing"];
    const results = await use(crew, ...urls.map((url) => request(url, { method: "POST" })));
    const inDoubt = { is_error: true, text: expect.stringContaining("outcome is unknown") };
    expect(results).toMatchObject([inDoubt, inDoubt, inDoubt]);
    expect(await crew.events("tool.finished")).toMatchObject(
      urls.map(() => ({ data: { outcome_unknown: true } })),
    );
    expect((await crew.list("/jobs"))[0].warnings[0].code).toBe("outcome_unknown");
  });

  test.each(["HEAD", "OPTIONS"])("a failed %s changes nothing, so it leaves no warning", async (method) => {
    const crew = await openCrew(rules({ tool: "http_request", behavior: "allow" }));
    const urls = [redirect(page("Gone.", "text/plain", 404)), "http://127.0.0.1:9/nothing"];
    const results = await use(crew, ...urls.map((url) => request(url, { method })));
    expect(results).toMatchObject([{ is_error: true }, { is_error: true }]);
    expect((await crew.list("/jobs"))[0].warnings).toEqual([]);
  });

  test("an error status and a broken connection are failed results, and after a GET nothing is in doubt", async () => {
    const crew = await openCrew();
    const urls = [page("Gone.", "text/plain", 404), "http://127.0.0.1:9/nothing"];
    expect(await use(crew, ...urls.map((url) => request(url)))).toMatchObject([
      { is_error: true, text: expect.stringMatching(/^Failed: HTTP 404.*Gone/s) },
      { is_error: true, text: expect.stringContaining("connection failed") },
    ]);
    expect((await crew.list("/jobs"))[0].warnings).toEqual([]);
  });
});

describe("web_search", () => {
  const on = { network: { web_search: true } };
  test.for([
    [{}, false],
    [on, true],
    [{ ...on, tools: ["read_file"] }, false],
    [{ ...on, ...rules({ tool: "web_search", behavior: "ask" }) }, false],
    [{ ...on, ...rules({ tool: "web_*", content: "*salary*", behavior: "deny" }) }, false],
    [{ ...on, ...rules({ tool: "web_search", member: "ann", behavior: "deny" }) }, true],
    [{ ...on, ...rules({ content: "rm *", behavior: "deny" }) }, true],
  ])("with %j is offered: %s", ([file, isOffered]) => {
    const config = TeamConfig.parse(file);
    const profile = { lineage: ["lead"], subagent: null };
    const offered = serverTools(
      { config, profile },
      { ...profile, permissions: config.permissions, gate: null },
    );
    expect(offered.map(({ name }) => name)).toEqual(isOffered ? ["web_search"] : []);
  });

  test("goes on after a pause, lists its sources, and is charged to the job", async () => {
    const source = { url: "https://tea.test/sencha", title: "Sencha" };
    const search = { type: "server_tool_use", id: "srvtoolu_1", name: "web_search", input: { query: "tea" } };
    const found = {
      type: "web_search_tool_result",
      tool_use_id: search.id,
      content: [{ type: "web_search_result", encrypted_content: "sealed", ...source }],
    };
    const citations = [
      { type: "web_search_result_location", cited_text: "steamed", encrypted_index: "i", ...source },
    ];
    const free = { input_tokens: 0, output_tokens: 0 };
    const crew = await newCrew(
      {
        lead: script(
          { say: search, stop_reason: "pause_turn", usage: free },
          {
            say: [found, "Sencha is ", { type: "text", text: "steamed.", citations }],
            usage: { ...free, server_tool_use: { web_search_requests: 3 } },
          },
        ),
      },
      on,
    );
    const job = await crew.run();
    expect(job.result).toBe(`Sencha is steamed.\n\nSources:\n- ${source.url}`);
    expect(job.usage.usd).toBeCloseTo(0.03);
    await crew.run();
    const [first, resumed, later] = crew.brains.lead.turns;
    expect(first.tools).toContain("web_search");
    expect(resumed.body.messages.at(-1).content.at(-1)).toEqual(search);
    expect(later.body.messages.flatMap((message) => message.content)).toEqual(
      expect.arrayContaining([found, expect.objectContaining({ citations })]),
    );
  });
});
