import * as fc from "fast-check";
import { beforeAll, describe, expect, test } from "vitest";
import { admin, anyone, newTeam, newTenant } from "../support/api.ts";
import { brain, call, script, until } from "../support/model.ts";
import { bodiesLike, JUNK_TEXT, valuesLike } from "./arbitraries.ts";

/** These walk /openapi.json, so a new route is covered as soon as it exists. */

const document = await anyone.get("/openapi.json");
const operations = Object.entries(document.paths).flatMap(([path, methods]) =>
  Object.entries(methods).map(([verb, operation]) => {
    const method = verb.toUpperCase();
    return { ...operation, method, path, name: `${method} ${path}`, access: operation["x-access"] };
  }),
);
const guarded = operations.filter(({ access }) => access !== "open");

const KEYLESS = /^\/(health|openapi\.json|oauth\/(callback|client\.json)|webhooks\/.*|slack\/.*)$/;
const ADMIN_ONLY = /^\/v1\/(tenants|admin|templates)\b/;
const RUNNER_ONLY = /^\/v1\/runner\//;
const PRIVATE = "private-words";

/** The published rule, written apart from the routes so that one which declares too little is caught. */
function scopeNeeded({ method, path }) {
  if (method === "GET") return null;
  if (path.endsWith("/decision")) return "decide";
  return /^\/v1\/teams\/\{team\}\/(jobs|tasks|files|memory|mcp-server|tokens|chat)/.test(path)
    ? "write"
    : "manage";
}

/** Fills each parameter by its name, or else by the collection before it. */
function fill(path, values = {}) {
  return path.replace(/([\w-]+)\/\{(\w+)\}|\{(\w+)\}/g, (_, collection, name, alone) => {
    const value = values[name ?? alone] ?? values[collection] ?? "crew";
    return collection ? `${collection}/${value}` : value;
  });
}

function send(key, { method, path }, values) {
  return anyone.as(key).raw(method, fill(path, values), method === "GET" ? undefined : {});
}

async function expectAll(chosen, key, statuses) {
  expect(chosen.length).toBeGreaterThan(0);
  for (const operation of chosen) {
    expect(statuses, operation.name).toContain((await send(key, operation)).status);
  }
}

describe("the document", () => {
  test("has unique operation ids, and no reference to nothing", () => {
    expect(new Set(operations.map(({ operationId }) => operationId)).size).toBe(operations.length);
    const references = JSON.stringify(document).match(/(?<="\$ref":")[^"]+/g);
    const defined = Object.keys(document.components.schemas).map((id) => `#/components/schemas/${id}`);
    expect(references.filter((reference) => !defined.includes(reference))).toEqual([]);
    expect(defined).toEqual(
      expect.arrayContaining(["#/components/schemas/Job", "#/components/schemas/TeamConfigInput"]),
    );
  });

  test("shows only the expected routes as keyless", () => {
    expect(operations.filter(({ access, path }) => (access === "open") !== KEYLESS.test(path))).toEqual([]);
  });
});

test("a query parameter that is ignored is named in a header", async () => {
  const team = await newTeam();
  const warningOf = async (path) => (await team.raw("GET", path)).headers.get("kumi-warning");
  expect(await warningOf("/jobs?staus=failed&limit=1&%C3%A9%0A=1")).toMatch(/: staus, %C3%A9%0A$/);
  expect([await warningOf("/jobs?status=failed"), await warningOf("/events?after=1")]).toEqual([null, null]);
  expect((await team.tenant.raw("GET", "/usage?group_by=user")).headers.has("kumi-warning")).toBe(false);
});

describe("isolation", () => {
  test("no key, or an unknown one, is 401", async () => {
    await expectAll(guarded, undefined, [401]);
    await expectAll(guarded, "kumi_unknown", [401]);
  });

  test("no tenant's key reaches an admin route", async () => {
    await expectAll(
      guarded.filter(({ path }) => ADMIN_ONLY.test(path)),
      (await newTenant()).key,
      [403],
    );
  });

  test("a runner's key reaches only the runner's routes, and no other key reaches those", async () => {
    const { tenant } = await newTeam();
    const { key } = await tenant.post("/keys", { name: "laptop", kind: "runner" });
    for (const operation of guarded) {
      for (const outsider of RUNNER_ONLY.test(operation.path) ? [tenant.key, admin.key] : [key]) {
        expect((await send(outsider, operation)).status, operation.name).toBe(403);
      }
    }
  });

  test.each([[[]], [["write"]], [["decide"]]])(
    "a key with scopes %j does that much and no more",
    async (scopes) => {
      const key = await (await newTeam()).tenant.newKey(scopes);
      const ofTenants = guarded.filter(({ path }) => !ADMIN_ONLY.test(path) && !RUNNER_ONLY.test(path));
      const isAllowed = (operation) => [null, ...scopes].includes(scopeNeeded(operation));
      await expectAll(
        ofTenants.filter((operation) => !isAllowed(operation)),
        key,
        [403],
      );
      await expectAll(ofTenants.filter(isAllowed), key, [200, 201, 204, 400, 404, 405, 406, 415]);
    },
  );

  test("a key limited to one team reaches no other, and nothing tenant-wide", async () => {
    const { tenant } = await newTeam();
    await newTeam({}, { tenant, name: "mine" });
    const key = await tenant.newKey(["manage"], ["Mine"]);
    await expectAll(
      guarded.filter(({ name }) => name !== "GET /v1/teams" && name !== "GET /v1/me"),
      key,
      [403],
    );
    expect(await tenant.as(key).list("/teams")).toMatchObject([{ name: "mine" }]);
    expect(await tenant.as(key).list("/teams/mine/jobs")).toEqual([]);
  });

  test("an end user's token, knowing every name and id of another's, reaches only its own chat", async () => {
    const lead = brain(script(call("ask_human", { question: PRIVATE })));
    const team = await newTeam({
      instructions: PRIVATE,
      members: [{ name: "lead", instructions: lead.mark }],
    });
    await newTeam({}, { tenant: team.tenant, name: "other" });
    const [ann, bob] = [
      await team.post("/tokens", { user: "ann" }),
      await team.post("/tokens", { user: "bob" }),
    ];
    await team
      .as(ann.token)
      .raw("POST", "/chat", { messages: [{ role: "user", parts: [{ type: "text", text: PRIVATE }] }] });
    await team.put("/files/crew", PRIVATE);
    const [request] = await team.list("/requests");
    const ids = {
      jobs: request.job_id,
      requests: request.id,
      chat: ann.thread,
      threads: ann.thread,
      members: "lead",
      tenants: team.tenant.id,
    };
    const admitted = {
      "POST /v1/teams/{team}/chat": 400,
      "GET /v1/teams/{team}/chat": 200,
      "GET /v1/teams/{team}/chat/{id}/stream": 204,
      "POST /v1/teams/{team}/jobs/{id}/cancel": 404,
      "POST /v1/teams/{team}/requests/{id}/decision": 404,
    };
    for (const { name, method, path } of guarded) {
      const body = method === "GET" ? undefined : { answer: "Yes." };
      const as = (token, values) =>
        anyone.as(token).raw(method, `${fill(path, values)}?thread=${ann.thread}`, body);
      const { status, text } = await as(bob.token, ids);
      expect([name, status, text.includes(PRIVATE)]).toEqual([name, admitted[name] ?? 403, false]);
      expect([403, 404], name).toContain((await as(ann.token, { ...ids, team: "other" })).status);
      expect((await as(`${bob.token}x`, ids)).status, name).toBe(401);
    }
    expect(await team.list("/requests")).toEqual([request]);
  });

  test("another tenant, knowing every name and id, sees and changes nothing", async () => {
    const lead = brain(script(call("ask_human", { question: PRIVATE }), PRIVATE));
    const team = await newTeam({
      instructions: PRIVATE,
      members: [{ name: "lead", instructions: lead.mark }],
    });
    const job = await team.post("/jobs?wait=30", { content: PRIVATE });
    await team.tenant.put("/secrets/crew", { value: PRIVATE });
    await team.put("/files/crew", PRIVATE);
    const ids = {
      jobs: job.id,
      tasks: (await team.post("/tasks", { title: PRIVATE, labels: ["nobody"] })).id,
      requests: (await team.list("/requests"))[0].id,
      keys: (await team.tenant.post("/keys", { name: PRIVATE, scopes: [] })).id,
      tenants: team.tenant.id,
      members: "lead",
      threads: "main",
    };
    const reads = guarded.filter(({ method, path }) => method === "GET" && !ADMIN_ONLY.test(path));
    const readAll = async (key) => {
      const texts = [];
      for (const read of reads) texts.push((await send(key, read, ids)).text);
      return texts;
    };
    // The diagnostics are the whole deployment's, so any tenant's probe moves them.
    const moving = /status|jobs|members|diagnostics/;
    const settled = (texts) => texts.filter((_, index) => !moving.test(reads[index].path));
    // The list across teams is a copy, which follows a moment later.
    await until(async () => (await team.tenant.list("/requests"))[0]);
    const before = await readAll(team.key);
    expect(before.filter((text) => text.includes(PRIVATE)).length).toBeGreaterThan(8);

    const stranger = await newTenant();
    const inTeams = guarded.filter(
      ({ access, name }) => ["team", "user"].includes(access) && name !== "PUT /v1/teams/{team}",
    );
    await expectAll(inTeams, stranger.key, [404]);
    await stranger.put("/teams/crew", {});
    for (const operation of guarded) {
      const { status, text } = await send(stranger.key, operation, ids);
      if (operation.name === "DELETE /v1/teams/{team}") await stranger.put("/teams/crew", {});
      expect(text, operation.name).not.toContain(PRIVATE);
      // A chat's id is a thread, and every team has any thread that is asked for.
      if (/(?<!chat)\/\{id\}/.test(operation.path)) expect([400, 403, 404], operation.name).toContain(status);
    }
    expect(settled(await readAll(team.key))).toEqual(settled(before));
    expect((await team.get(`/jobs/${job.id}`)).status).toBe("needs_input");
  });
});

describe("malformed input is never a 5xx", () => {
  const SEED = 20261225;
  const { schemas } = document.components;

  /** With a cap of nothing, the jobs that get through call no model. */
  const newIdleTeam = async () => newTeam({}, { tenant: await newTenant({ monthly_usd: 0 }) });
  /** These would leave the shared team unable to take what later routes are sent. */
  const SPOILS_TEAM = /^(PUT|DELETE) \/v1\/teams\/\{team\}$|\/stop$/;
  let [shared, runner] = [];
  beforeAll(async () => {
    shared = await newIdleTeam();
    runner = await shared.tenant.post("/keys", { name: "laptop", kind: "runner" });
  });

  /** The id of something real for the route to act on, so that input gets past its 404. */
  async function openWork(team, { path }) {
    if (!/\/(jobs|tasks)\/\{id\}/.test(path)) return undefined;
    const task = await team.post("/tasks", { title: "Waits for a taker", labels: ["nobody"] });
    return path.includes("/jobs/") ? task.job_id : task.id;
  }

  function requestsTo({ parameters, requestBody, method }, known) {
    const place = (where) => parameters.filter((parameter) => parameter.in === where);
    const encoded = (schema) =>
      valuesLike(schema, schemas).map((value) =>
        encodeURIComponent(JSON.stringify(value).replaceAll('"', "")),
      );
    const inUrl = (schema) =>
      fc.oneof(encoded(schema), fc.constantFrom("%", "%ff", "%ED%A0%80", "%00", "a%2Fb", "%0A", "..%2F.."));
    const segment = ({ name, schema }) =>
      fc.oneof(
        { weight: name === "team" ? 20 : 2, arbitrary: fc.constant(known[name] ?? "lead") },
        inUrl(schema),
      );
    const some = (entries) => fc.record(Object.fromEntries(entries), { requiredKeys: [] });
    // A wait would only make the test slow.
    const inQuery = place("query").filter(({ name }) => name !== "wait");
    const pair = ({ name, schema }) => inUrl(schema).map((value) => `${name}=${value}`);
    const [content] = Object.values(requestBody?.content ?? {});
    return fc.record({
      values: fc.record(
        Object.fromEntries(place("path").map((parameter) => [parameter.name, segment(parameter)])),
      ),
      query:
        inQuery.length > 0 ? fc.array(fc.oneof(...inQuery.map(pair)), { maxLength: 2 }) : fc.constant([]),
      headers: some(
        place("header").map(({ name }) => [name, fc.constantFrom("", "-1", "a b", "x".repeat(300))]),
      ),
      body: method === "GET" ? fc.constant(undefined) : bodiesLike(content?.schema ?? {}, schemas),
    });
  }

  test.each(operations.filter(({ path }) => path !== "/openapi.json"))("$name", async (operation) => {
    const team = SPOILS_TEAM.test(operation.name) ? await newIdleTeam() : shared;
    const key = { admin: admin.key, runner: runner.key }[operation.access] ?? team.key;
    // The rate limiter is left out, since it would count every route's requests together, and a 429 proves nothing.
    const caller = anyone.as(key).on({ WRITE_LIMITER: undefined });
    const passed = new Set();
    const isAnswered = async ({ values, query, headers, body }) => {
      const path = `${fill(operation.path, values)}?${query.join("&")}`;
      // A route with few inputs is given the same request many times.
      const request = JSON.stringify([path, headers, body]);
      if (passed.has(request)) return;
      const { status, json } = await caller.raw(operation.method, path, body, headers);
      expect(status).toBeLessThan(500);
      if (status >= 400 && status !== 405 && operation.access !== "open")
        expect(json.error.message).toMatch(/\w/);
      passed.add(request);
    };
    const known = { team: "crew", scope: "team", id: await openWork(team, operation) };
    const requests = requestsTo(operation, known);
    await fc.assert(fc.asyncProperty(requests, isAnswered), {
      seed: SEED,
      numRuns: operation.requestBody ? 60 : 15,
    });
  });

  test.each(JUNK_TEXT.map((text) => [JSON.stringify(text).slice(0, 30), text]))(
    "%s in every text of a job",
    async (_, text) => {
      const team = await newIdleTeam();
      const body = { content: `x${text}`, thread: `x${text}`, user: `x${text}`, metadata: { [text]: text } };
      const { status, json } = await team.raw("POST", "/jobs", body);
      expect([202, 400, 413]).toContain(status);
      const stored = await team.list("/jobs");
      expect(stored.map((job) => job.content)).toEqual(json.error ? [] : [body.content.toWellFormed()]);
    },
  );
});
