import { env } from "cloudflare:workers";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { Secrets } from "../../src/records/secrets.ts";
import { FRESH_MS, loadSecrets } from "../../src/store/secrets.ts";
import { admin, anyone, newTeam, newTenant, readEvents } from "../support/api.ts";
import { httpTool, newCrew } from "../support/crew.ts";
import { call, script, serve, sleep } from "../support/model.ts";

const holding = (value) => new Secrets(new Map([["K", value]]));
const look = (url, more = {}) => ({ http_tools: [httpTool("look", url, { read_only: true, ...more })] });

describe("a secret is redacted", () => {
  const echo = () => serve(({ url, headers, query }) => ({ url, query, header: headers["x-key"] }));

  test.each([
    [
      "in a header, which trims it",
      " live-4471-token\n",
      (url) => look(url, { headers: { "x-key": "${secret:K}" } }),
    ],
    ["in a path", "live 4471/{é}|token", (url) => look(`${url}/\${secret:K}`)],
    ["in a query", "live 4471'é+token/=", (url) => look(`${url}?k=\${secret:K}`)],
    [
      "in a query that is encoded again",
      "live~4471+token/=%2F",
      (url) => look(`${url}?k=\${secret:K}`, { method: "GET" }),
    ],
    ["in a URL, which drops its line breaks", "live-4471\n-token", (url) => look(`${url}?k=\${secret:K}`)],
  ])("as it was sent %s", async (_, value, file) => {
    const [tenant, service] = [await newTenant(), echo()];
    await tenant.put("/secrets/K", { value });
    const crew = await newCrew({ lead: script(call("look", { q: "a" })) }, file(service.url), { tenant });
    await crew.run();
    expect(JSON.stringify(service.requests[0])).toContain("4471");
    const { text } = crew.brains.lead.turns[1].results[0];
    expect(text.replaceAll(service.url, "")).not.toContain("4471");
    expect(text).toContain("[secret K]");
  });

  test.each([
    ["https://hooks.example.com/T0/B0/k3y4471k3y", "Cannot POST /T0/B0/k3y4471k3y"],
    ["https://a.example.com/?sig=k3y%2B4471%2Fk3y", "Bad signature k3y+4471/k3y"],
    ['pa"ss-4471', JSON.stringify(JSON.stringify({ a: 'pa"ss-4471' }))],
    ["clé-4471&", "cl\\u00e9-4471& or clé-4471\\u0026 or clÃ©-4471&"],
    [`-----BEGIN-----\n${"4471".repeat(2000)}\n`, JSON.stringify(`-----BEGIN-----\n${"4471".repeat(2000)}`)],
  ])("as a server may echo it: %#", (value, echoed) => {
    expect(holding(value).redact(echoed)).not.toContain("4471");
  });

  test.each(["a", "ab", "abc"])("inside Basic credentials, for the user %s", (user) => {
    const redacted = holding("live-4471-token").redact(btoa(`${user}:live-4471-token`));
    expect(redacted).toMatch(/^.{0,6}\[secret K\].{0,4}$/);
  });

  test.each([
    ["abc", "abc"],
    ["pass#4471", "the pass is open"],
    ["Acme", "acme"],
    ["https://shop.example.com/api/v1", "See /api/v1."],
  ])("but %s leaves ordinary text alone", (value, text) => {
    expect(holding(value).redact(text)).toBe(text);
  });
});

test("a change or deletion reaches a query that is under way, and the old value stays redacted", async () => {
  const tenant = await newTenant();
  const shop = serve(() => shop.requests.map(({ headers }) => headers["x-key"]));
  await tenant.put("/secrets/K", { value: "old-token" });
  const after = (change) => async () => {
    await change();
    await sleep(FRESH_MS);
    return call("look");
  };
  const lead = script(
    call("look"),
    after(() => tenant.put("/secrets/K", { value: "new-token" })),
    after(() => tenant.delete("/secrets/K")),
  );
  const crew = await newCrew({ lead }, look(shop.url, { headers: { "x-key": "${secret:K}" } }), { tenant });
  await crew.run();
  expect(shop.requests.map(({ headers }) => headers["x-key"])).toEqual(["old-token", "new-token"]);
  const [second, third] = crew.brains.lead.turns.slice(2).map(({ results }) => results.at(-1).text);
  expect(second).toContain('["[secret K]","[secret K]"]');
  expect(third).toContain("The secret K is not set");
});

test("a stranger's request decrypts one secret, and a refresh only those that changed", async () => {
  const tenant = await newTenant();
  for (const name of ["A", "B", "C"]) await tenant.put(`/secrets/${name}`, { value: `token-${name}` });
  const incoming = [{ name: "in", verify: "token", secret: "${secret:A}", job: { content: "Go." } }];
  const { identity } = await newTeam({ webhooks: { incoming } }, { tenant });
  const secrets = await loadSecrets(env, identity);
  const decrypt = vi.spyOn(crypto.subtle, "decrypt");
  onTestFinished(() => decrypt.mockRestore());

  expect((await anyone.raw("POST", `/webhooks/${tenant.id}/crew/in`, {})).status).toBe(401);
  expect(decrypt).toHaveBeenCalledTimes(1);
  await tenant.put("/secrets/B", { value: "changed" });
  const later = vi.spyOn(Date, "now").mockReturnValue(Date.now() + FRESH_MS);
  onTestFinished(() => later.mockRestore());
  await secrets.refresh();
  expect(decrypt).toHaveBeenCalledTimes(2);
  expect(["A", "B"].map((name) => secrets.get(name))).toEqual(["token-A", "changed"]);
});

test("a key limited to teams reads the tenant's memory by no route", async () => {
  const crew = await newCrew({ lead: script(call("memory_search", { query: "merger" })) });
  await crew.put("/memory/tenant/merger-plan", { value: "private-words" });
  await crew.put("/memory/team/merger-lunch", { value: "open-words" });
  await crew.run();
  await crew.put("/memory/tenant/merger-plan", { value: "more-private-words" });
  await crew.run();
  const limited = crew.as(await crew.tenant.newKey([], ["crew"]));
  for (const path of ["/memory", "/members/lead/prompt", "/members/lead/messages", "/events"]) {
    expect((await crew.raw("GET", path)).text, path).toContain("merger-plan");
    const { text } = await limited.raw("GET", path);
    expect(text, path).not.toMatch(/merger-plan|private-words/);
    expect(text, path).toContain("merger-lunch");
  }
  expect((await limited.raw("GET", "/memory/tenant/merger-plan")).status).toBe(403);
  const stream = await readEvents(limited);
  expect(JSON.stringify(await stream.through("job.completed"))).not.toContain("merger-plan");
  await stream.close();
});

test.each([
  ["POST", "/keys", { name: "late", scopes: ["manage"] }],
  ["PUT", "/secrets/LATE", { value: "late-token" }],
  ["PUT", "/teams/late", {}],
])("a slow %s %s does not reach a tenant that was deleted and made again", async (method, path, body) => {
  const tenant = await newTenant();
  const { readable, writable } = new TransformStream();
  const writer = writable.getWriter();
  const reply = tenant.raw(method, path, readable);
  await writer.write(new TextEncoder().encode(JSON.stringify(body)));
  await admin.delete(`/tenants/${tenant.id}`);
  const successor = tenant.as((await admin.put(`/tenants/${tenant.id}`, {})).api_key);
  await sleep(150);
  await writer.close();
  expect((await reply).status).toBe(401);
  const lists = await Promise.all(["/keys", "/secrets", "/teams"].map((list) => successor.list(list)));
  expect(lists.flat().map(({ name }) => name)).toEqual(["owner"]);
});
