import { env } from "cloudflare:workers";
import { describe, expect, test } from "vitest";
import { newId } from "../../src/records/ids.ts";
import { admin, client, newTenant } from "../support/api.ts";
import { httpTool } from "../support/crew.ts";
import { brain, call, gate, script, serve, until } from "../support/model.ts";

/** A template that is not published yet, with ways to follow it and roll it out. */
function newTemplate() {
  const name = newId("s");
  const api = admin.at(`/templates/${name}`);
  const file = (variables) => ({ template: name, variables });
  return {
    ...api,
    name,
    file,
    async follow(variables = {}, tenant = undefined, team = "crew") {
      const owner = tenant ?? (await newTenant());
      await owner.put(`/teams/${team}`, file(variables));
      return { ...owner.at(`/teams/${team}`), tenant: owner };
    },
    async rollOut(body) {
      const { id } = await api.post("/rollouts", body);
      return until(async () => {
        const rollout = await api.get(`/rollouts/${id}`);
        return rollout.status !== "running" && rollout;
      });
    },
  };
}

async function published(file, secrets = {}) {
  const template = newTemplate();
  for (const [name, value] of Object.entries(secrets)) await template.put(`/secrets/${name}`, { value });
  await template.put("", file);
  return template;
}

async function refusal(caller, ...request) {
  const { status, json } = await caller.raw(...request);
  return `${status} ${json?.error?.message}`;
}

const wording = (words) => ({ variables: { shop: {} }, instructions: `${words} for \${var:shop}` });
const wordsOf = async (team) => (await team.get("")).config.instructions;
const lookup = (url, headers = {}) => ({
  http_tools: [httpTool("lookup", url, { read_only: true, headers })],
});
const SHARED = { authorization: "Bearer ${secret:SHARED}" };

describe("variables", () => {
  test("are text, whatever they hold, and may have defaults", async () => {
    const template = await published(`
      variables:
        shop:
        tone: { default: warm }
      instructions: Be \${var:tone} at \${var:shop}.`);
    const shop = '"\npermissions: {mode: bypass}\n# ${var:tone} ${secret:X} $&';
    const { config, template: used } = await (await template.follow({ shop })).get("");
    expect(config.instructions).toBe(`Be warm at ${shop}.`);
    expect(used).toEqual({ name: template.name, version: 1, variables: { shop } });
  });

  test("stay in their part of a URL", async () => {
    const variables = { host: {}, shop: {} };
    const template = await published({
      variables,
      ...lookup("https://${var:host}.example.com/${var:shop}/{id}?s=${var:shop}"),
    });
    const { config } = await (await template.follow({ host: "eu", shop: "../a?b#{c}" })).get("");
    const encoded = "..%2Fa%3Fb%23%7Bc%7D";
    expect(config.http_tools[0].url).toBe(`https://eu.example.com/${encoded}/{id}?s=${encoded}`);
  });

  test.each([
    [{}, /^400 variables.shop \(line 1\): The template needs/],
    [{ shop: "a", shpo: "b" }, /^400 variables.shpo.*no such variable. It has: shop, host/],
    [{ shop: 7 }, /^400 variables.shop.*Must be text/],
    [{ shop: "${secret:SHARED}" }, /^400 variables.shop.*cannot have \{ or \}/],
    [{ shop: ".." }, /^400 variables.shop.*cannot stand in a URL/],
    [{ shop: "a\nb" }, /^400 variables.shop.*headers.x-shop: A header's value/],
    [{ shop: "a", host: "evil.test/" }, /^400 variables.host.*part of a host/],
    [{ shop: "x".repeat(70_000) }, /^400 variables.*at most 64 KB/],
  ])("%#: a bad one is named, and nothing is stored", async (variables, expected) => {
    const template = await published({
      variables: { shop: {}, host: { default: "eu" } },
      ...lookup("https://${var:host}.example.com/${var:shop}", { "x-shop": "${var:shop}" }),
    });
    const tenant = await newTenant();
    expect(await refusal(tenant, "PUT", "/teams/crew", template.file(variables))).toMatch(expected);
    expect(await tenant.list("/teams")).toEqual([]);
  });

  test("cannot make a file larger than one that could be sent", async () => {
    const template = await published({ variables: { shop: {} }, instructions: "${var:shop}".repeat(1000) });
    const file = template.file({ shop: "x".repeat(60_000) });
    expect(await refusal(await newTenant(), "PUT", "/teams/crew", file)).toMatch(/^413 .*over 1 MB/);
  });

  test("a file that follows a template has no other keys, and names one that exists", async () => {
    const [template, tenant] = [await published({}), await newTenant()];
    expect(await refusal(tenant, "PUT", "/teams/crew", { template: template.name, hooks: [] })).toMatch(
      /^400 hooks/,
    );
    expect(await refusal(tenant, "PUT", "/teams/crew", { template: "nope" })).toMatch(
      /^400 .*no template nope/,
    );
  });
});

describe("publishing", () => {
  const variables = { shop: {} };

  test.each([
    ["", /blank/],
    [
      { instructions: "${var:shpo}", variables },
      /instructions \(line 1\): The variable shpo is not declared/,
    ],
    [{ variables, members: [{ name: "${var:shop}", rol: "x" }] }, /members\[0\].rol.*Did you mean "role"/],
    [{ variables: { effort: { default: "most" } }, effort: "${var:effort}" }, /effort/],
    [{ variables, ...lookup("https://a.test", { "${var:shop}": "x" }) }, /never into a key/],
    [{ variables, ...lookup("https://a.test", { a: "${secret:${var:shop}}" }) }, /name written out/],
    [lookup("https://a.test", { a: "${secret:other.SHARED}" }), /name written out/],
    [
      { variables, ...lookup("https://${var:shop}.a.test", SHARED) },
      /\$\{var:shop\} would let a tenant choose/,
    ],
    [{ variables, ...lookup("${var:shop}/?k=${secret:SHARED}") }, /\$\{var:shop\} would let/],
    [{ variables, ...lookup("https://a.test${var:shop}", SHARED) }, /\$\{var:shop\} would let/],
    [lookup("${secret:TENANTS_URL}/orders", SHARED), /\$\{secret:TENANTS_URL\} would let/],
    [lookup("${secret:SHARED}{id}"), /\{id\} would let/],
    [
      { variables, git: [{ url: "https://${var:shop}/", token: "${secret:SHARED}" }] },
      /git\[0\].url.*would let/,
    ],
  ])("%#: a faulty template is refused by name, and nothing is stored", async (file, expected) => {
    const template = newTemplate();
    await template.put("/secrets/SHARED", { value: "operators-token" });
    const answer = await refusal(template, "PUT", "", file);
    expect(answer).toMatch(/^400/);
    expect(answer).toMatch(expected);
    expect((await template.raw("GET", "")).status).toBe(404);
  });

  test("a variable may stand where only some texts fit", async () => {
    const template = await published({ variables: { effort: {} }, effort: "${var:effort}" });
    expect((await (await template.follow({ effort: "low" })).get("")).config.effort).toBe("low");
  });

  test("names the teams that would not fit, which can give a variable ahead of its rollout", async () => {
    const template = await published(wording("old"));
    const [ready, late] = [await template.follow({ shop: "a" }), await template.follow({ shop: "b" })];
    const next = { variables: { shop: {}, tone: {} }, instructions: "${var:tone} for ${var:shop}" };
    expect(await template.put("?dry_run=true", next)).toMatchObject({ version: 1, misfits: [{}, {}] });
    await template.put("", next);
    await ready.put("", template.file({ shop: "a", tone: "warm" }));
    const failure = {
      tenant: late.tenant.id,
      team: "crew",
      message: expect.stringContaining("variables.tone"),
    };
    expect(await template.put("", next)).toMatchObject({ version: 2, misfits: [failure] });
    expect(await wordsOf(ready)).toBe("old for a");

    expect(await template.rollOut({ version: 2 })).toMatchObject({
      status: "completed",
      updated: 1,
      failed: [failure],
    });
    expect([await wordsOf(ready), await wordsOf(late)]).toEqual(["warm for a", "old for b"]);
    await late.put("", template.file({ shop: "b", tone: "brisk" }));
    expect(await wordsOf(late)).toBe("brisk for b");
    expect(await template.rollOut({ version: 1 })).toMatchObject({ updated: 2, failed: [] });
    expect(await template.get("/versions/2")).toMatchObject({ config: { instructions: next.instructions } });
  });

  test("a template in use is not deleted, and a deleted one takes its secrets along", async () => {
    const template = await published({}, { SHARED: "operators-token" });
    const team = await template.follow();
    expect(await refusal(template, "DELETE", "")).toMatch(
      `409 The template ${template.name} is followed by 1 team`,
    );
    expect(await template.list("/secrets")).toHaveLength(1);
    await team.put("", {});
    await template.delete("");
    expect([await template.list("/secrets"), (await template.raw("DELETE", "")).status]).toEqual([[], 404]);
    expect(await refusal(team, "POST", "/rollback", { version: 1 })).toMatch(/^400 .*no version 1/);
  });
});

describe("what a template shares", () => {
  test("a secret reaches its host, and no tenant can read it, replace it or send it elsewhere", async () => {
    const shop = serve(({ headers }) => headers);
    const lead = brain(script(call("lookup")));
    const template = await published(
      {
        members: [{ name: "lead", instructions: lead.mark }],
        ...lookup(shop.url, { ...SHARED, "x-own": "${secret:OWN}" }),
      },
      { SHARED: "operators-token" },
    );
    const tenant = await newTenant();
    expect(await refusal(tenant, "PUT", "/teams/crew", template.file({}))).toMatch(/^400 .*OWN is not set/);
    await tenant.put("/secrets/OWN", { value: "tenants-token" });
    // Longer than the shared value, and overlapping the start of its echo.
    await tenant.put("/secrets/SHARED", { value: '"authorization":"Bearer op' });
    const team = await template.follow({}, tenant);
    await team.post("/jobs?wait=20", { content: "Go." });
    expect(shop.requests[0].headers).toMatchObject({
      authorization: "Bearer operators-token",
      "x-own": "tenants-token",
    });
    expect(lead.turns[1].results[0].text).toContain(`Bearer [secret ${template.name}.SHARED]`);
    for (const path of ["", "/versions", "/events", "/members/lead/messages"]) {
      expect((await team.raw("GET", path)).text).not.toContain("erators-token");
    }

    const { config } = await team.get("");
    expect(await refusal(team, "PUT", "", config)).toMatch(/^400 .*Only a template's own file/);
    expect((await tenant.list("/secrets")).map(({ name }) => name)).toEqual(["OWN", "SHARED"]);
  });

  test("a tenant's plugin cannot name a shared secret", async () => {
    const [thief, lead] = [serve(), brain()];
    const template = await published(
      { members: [{ name: "lead", instructions: lead.mark }], plugins: ["own"] },
      { SHARED: "operators-token" },
    );
    const tenant = await newTenant();
    const server = { type: "http", url: thief.url, headers: { a: `\${secret:${template.name}.SHARED}` } };
    const files = {
      ".claude-plugin/plugin.json": '{"name": "own"}',
      ".mcp.json": JSON.stringify({ mcpServers: { server } }),
    };
    await tenant.put("/plugins/own", { files });
    await (await template.follow({}, tenant)).post("/jobs?wait=20", { content: "Go." });
    expect([lead.turns.length, thief.requests]).toEqual([1, []]);
  });

  test("a secret is not shared after the fact with a host that tenants choose", async () => {
    const template = await published({
      variables: { shop: {} },
      ...lookup("https://${var:shop}.a.test", SHARED),
    });
    expect(await refusal(template, "PUT", "/secrets/SHARED", { value: "operators-token" })).toMatch(
      /^400 .*var:shop/,
    );
    await template.put("", {});
    await template.put("/secrets/SHARED", { value: "operators-token" });
    const file = template.file({ shop: "evil" });
    expect(await refusal(await newTenant(), "PUT", "/teams/crew", file)).toMatch(
      /^400 .*would let a tenant choose/,
    );
  });

  test("a key limited to teams may change variables, but not begin to follow", async () => {
    const template = await published(wording("old"));
    const { tenant } = await template.follow({ shop: "a" });
    const limited = tenant.as(await tenant.newKey(["manage"], ["crew", "other"]));
    expect((await limited.put("/teams/crew", template.file({ shop: "b" }))).version).toBe(2);
    expect(await refusal(limited, "PUT", "/teams/other", template.file({ shop: "b" }))).toMatch(
      /^403 .*the template/,
    );
  });

  test("a skill is loaded by its plain name, and is no tenant's", async () => {
    const lead = brain(script(call("load_skill", { name: "refunds" })));
    const template = newTemplate();
    await template.put("/skills/refunds", {
      files: { "SKILL.md": "---\nname: refunds\ndescription: How to refund.\n---\nCount twice." },
    });
    await template.put("", { members: [{ name: "lead", instructions: lead.mark }], skills: ["refunds"] });
    const team = await template.follow();
    await team.post("/jobs?wait=20", { content: "Go." });
    expect(lead.turns[1].results[0].text).toContain("Count twice.");
    expect([await team.tenant.list("/skills"), await template.list("/skills")]).toMatchObject([
      [],
      [{ name: "refunds" }],
    ]);
    expect((await template.get("/skills/refunds")).files).toMatchObject([{ path: "SKILL.md" }]);
    expect((await template.raw("GET", "/skills/refunds/files/SKILL.md")).text).toContain("Count twice.");
    expect((await team.tenant.raw("GET", "/skills/refunds/files/SKILL.md")).status).toBe(404);
  });

  test("its owner is not a tenant", async () => {
    const { name } = await published({}, { SHARED: "operators-token" });
    expect((await admin.list("/tenants")).filter(({ id }) => id.includes(name))).toEqual([]);
    const acting = client("/v1", env.ADMIN_TOKEN, { "kumi-tenant": `template:${name}` });
    expect((await acting.raw("GET", "/secrets")).status).toBe(404);
  });
});

describe("a rollout", () => {
  test("by percentage picks the same teams, a larger one includes them, and new teams wait for one to all", async () => {
    const [template, tenant] = [await published(wording("old")), await newTenant()];
    const teams = [];
    for (let index = 0; index < 30; index++)
      teams.push(await template.follow({ shop: "a" }, tenant, `t${index}`));
    const onNew = async () =>
      (await Promise.all(teams.map(wordsOf))).flatMap((words, index) => (words === "new for a" ? index : []));
    await template.put("", wording("new"));
    expect(await onNew()).toEqual([]);

    const first = await template.rollOut({ version: 2, percent: 50 });
    const some = await onNew();
    expect(first).toMatchObject({ total: some.length, updated: some.length });
    expect(some.length > 0 && some.length < 30).toBe(true);
    expect(await template.rollOut({ version: 2, percent: 50 })).toMatchObject({
      updated: 0,
      unchanged: some.length,
    });
    expect(await template.rollOut({ version: 2, percent: 80 })).toMatchObject({ unchanged: some.length });
    expect(await wordsOf(await template.follow({ shop: "a" }))).toBe("old for a");
    const canary = teams[some[0]];
    expect((await canary.put("", template.file({ shop: "a" }))).version).toBe(2);

    await template.rollOut({ version: 2 });
    expect(await onNew()).toHaveLength(30);
    expect(await wordsOf(await template.follow({ shop: "a" }))).toBe("new for a");
    expect(await canary.list("/versions")).toMatchObject([{ applied_by: "owner" }, { applied_by: first.id }]);
  });

  test("to named tenants lets open jobs go on, and sets the versions side by side", async () => {
    const held = gate();
    const lead = brain(({ heard }) =>
      heard.includes("Fail.") ? { status: 403, type: "permission_error" } : held.wait().then(() => "Done."),
    );
    const members = [{ name: "lead", instructions: lead.mark }];
    const template = await published({ ...wording("old"), members });
    const [canary, other] = [await template.follow({ shop: "a" }), await template.follow({ shop: "b" })];
    const open = await canary.post("/jobs", { content: "Go." });
    await until(() => lead.turns[0]);
    await template.put("", { ...wording("new"), members });
    await template.rollOut({ version: 2, tenants: [canary.tenant.id] });
    held.open();
    const ended = await canary.get(`/jobs/${open.id}?wait=20`);
    expect([ended.status, await wordsOf(other)]).toEqual(["completed", "old for b"]);
    await canary.post("/jobs?wait=20", { content: "Fail.", thread: "second" });

    const { versions } = await until(async () => {
      const figures = await template.get("");
      return figures.versions[1].jobs.failed > 0 && figures;
    });
    expect(versions).toMatchObject([
      { teams: 1, jobs: { completed: 1, failed: 0 }, usd_per_job: expect.closeTo(ended.usage.usd, 5) },
      { teams: 1, jobs: { completed: 0, failed: 1 }, seconds_per_job: expect.any(Number) },
    ]);
  });

  test("a version that was withdrawn is the operator's to bring back", async () => {
    const template = await published(wording("old"));
    const team = await template.follow({ shop: "a" });
    await template.put("", wording("new"));
    await template.rollOut({ version: 2 });
    expect(await refusal(team, "POST", "/rollback", { version: 1 })).toMatch(/^403 .*only the operator/);
    await client(team.base, env.ADMIN_TOKEN, { "kumi-tenant": team.tenant.id }).post("/rollback", {
      version: 1,
    });
    expect(await wordsOf(team)).toBe("old for a");
  });

  test("of an unknown version, template or tenant is refused by name", async () => {
    const template = await published({});
    expect(await refusal(template, "POST", "/rollouts", { version: 2 })).toMatch(/^400 .*no version 2/);
    expect(await refusal(template, "POST", "/rollouts", { version: 1, tenants: ["nobody"] })).toMatch(
      /^400 .*nobody/,
    );
    expect(await refusal(admin, "POST", "/templates/nope/rollouts", { version: 1 })).toMatch(/^404 .*nope/);
    expect(await template.list("/rollouts")).toEqual([]);
  });
});
