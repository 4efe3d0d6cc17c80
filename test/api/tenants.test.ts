import { createMessageBatch } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { describe, expect, test } from "vitest";
import { eraseTenant } from "../../src/api/erase.ts";
import { newId } from "../../src/records/ids.ts";
import { writeCopies } from "../../src/store/copies.ts";
import { recordDeadLetters } from "../../src/store/dead-letters.ts";
import { rotateSecrets } from "../../src/store/rotation.ts";
import { loadSecrets, saveSecret } from "../../src/store/secrets.ts";
import { readStanding } from "../../src/store/team-inputs.ts";
import { deleteTeamRow, findTeam, reserveTeam } from "../../src/store/teams.ts";
import { saveUsage } from "../../src/store/usage.ts";
import { admin, anyone, client, newTeam, newTenant } from "../support/api.ts";
import { newCrew } from "../support/crew.ts";
import { script, until } from "../support/model.ts";

const readAllowance = async (...query) => (await readStanding(...query)).allowance;
const statusOf = async (api, ...request) => (await api.raw(...request)).status;
const rowsOf = async (table, tenant) =>
  (await env.DB.prepare(`SELECT * FROM ${table} WHERE tenant = ?`).bind(tenant).all()).results;

describe("tenants", () => {
  test("of racing requests, one creates the tenant and is shown its key", async () => {
    const id = newId("t");
    const replies = await Promise.all([1, 2, 3].map(() => admin.raw("PUT", `/tenants/${id}`, {})));
    expect(replies.map(({ status, json }) => [status, "api_key" in json]).sort()).toEqual([
      [200, false],
      [200, false],
      [201, true],
    ]);
    expect(await rowsOf("keys", id)).toHaveLength(1);
  });

  test("a change keeps what it leaves out", async () => {
    const { id } = await newTenant({ name: "Acme", monthly_usd: 20 });
    expect(await admin.put(`/tenants/${id}`, { name: "Acme Ltd" })).toMatchObject({ monthly_usd: 20 });
    await admin.put(`/tenants/${id.toUpperCase()}`, { monthly_usd: null });
    expect(await admin.get(`/tenants/${id}`)).toMatchObject({ name: "Acme Ltd", monthly_usd: null });
    expect((await admin.list("/tenants")).map((tenant) => tenant.id)).toContain(id);
  });

  test("the admin token acts as the tenant that its header names, and a key cannot", async () => {
    const [a, b] = [await newTenant(), await newTenant()];
    await client("/v1", admin.key, { "kumi-tenant": a.id }).put("/secrets/BY_ADMIN", { value: "v" });
    expect(await a.list("/secrets")).toMatchObject([{ name: "BY_ADMIN" }]);
    expect(await statusOf(b, "GET", "/secrets", undefined, { "kumi-tenant": a.id })).toBe(403);
    expect(await statusOf(admin, "GET", "/secrets", undefined, { "kumi-tenant": "nobody" })).toBe(404);
    expect((await admin.raw("GET", "/secrets")).text).toContain("Kumi-Tenant");
  });

  test.each([undefined, ""])("with ADMIN_TOKEN %j, admin routes refuse everyone", async (ADMIN_TOKEN) => {
    for (const authorization of ["Bearer ", "Bearer undefined", `Bearer ${admin.key}`]) {
      expect(
        await statusOf(anyone.on({ ADMIN_TOKEN }), "GET", "/v1/tenants", undefined, { authorization }),
      ).toBe(401);
    }
  });

  test("deleting many teams takes several calls, survives a failure, and takes no new work meanwhile", async () => {
    const tenant = await newTenant();
    const ids = [];
    for (let index = 0; index < 45; index++)
      ids.push((await reserveTeam(env.DB, tenant.id, `t${index}`)).team_id);
    const erased = new Set();
    let isDown = false;
    const erase = async (id) => {
      if (isDown) throw Object.assign(new Error("Busy."), { overloaded: true });
      erased.add(id);
      return { ok: true, value: null };
    };
    const TEAM = { getByName: (id) => ({ erase: () => erase(id) }) };

    expect(await eraseTenant({ ...env, TEAM }, tenant.id, 1)).toBe(false);
    expect(await statusOf(tenant, "GET", "/keys")).toBe(401);
    expect(await statusOf(admin, "PUT", `/tenants/${tenant.id}`, {})).toBe(409);
    await expect(reserveTeam(env.DB, tenant.id, "late")).rejects.toThrow(/being deleted/);
    expect(await findTeam(env.DB, tenant.id, "t9")).toBeNull();
    isDown = true;
    expect(await statusOf(admin.on({ TEAM }), "DELETE", `/tenants/${tenant.id}`)).toBe(503);
    isDown = false;
    expect(await statusOf(admin.on({ TEAM }), "DELETE", `/tenants/${tenant.id}`)).toBe(204);
    expect(erased).toEqual(new Set(ids));
    expect([...(await rowsOf("teams", tenant.id)), ...(await rowsOf("keys", tenant.id))]).toEqual([]);
    expect(await statusOf(admin, "DELETE", `/tenants/${tenant.id}`)).toBe(404);
  });
});

describe("keys", () => {
  test("a key is shown once, stored hashed, and stops when it is deleted", async () => {
    const [tenant, other] = [await newTenant(), await newTenant()];
    const { id, key } = await tenant.post("/keys", { name: "viewer", scopes: [] });
    expect(JSON.stringify([await tenant.list("/keys"), await rowsOf("keys", tenant.id)])).not.toContain(key);
    expect(await statusOf(other, "DELETE", `/keys/${id}`)).toBe(404);
    expect(await statusOf(tenant.as(key), "GET", "/keys")).toBe(200);
    await tenant.delete(`/keys/${id}`);
    expect(await statusOf(tenant.as(key), "GET", "/keys")).toBe(401);
  });

  test("an empty list of teams reaches none", async () => {
    const tenant = await newTenant();
    const limited = tenant.as(await tenant.newKey(["manage"], []));
    expect([await statusOf(limited, "GET", "/keys"), await statusOf(limited, "PUT", "/teams/a")]).toEqual([
      403, 403,
    ]);
  });

  test("a list pages in either order", async () => {
    const tenant = await newTenant();
    for (const name of ["b", "c"]) await tenant.post("/keys", { name, scopes: [] });
    for (const [order, names] of [
      ["asc", ["owner", "b", "c"]],
      ["desc", ["c", "b", "owner"]],
    ]) {
      const first = await tenant.get(`/keys?limit=2&order=${order}`);
      const second = await tenant.get(`/keys?limit=2&order=${order}&cursor=${first.next_cursor}`);
      expect([...first.data, ...second.data].map((key) => key.name)).toEqual(names);
      expect(second.next_cursor).toBeNull();
    }
  });

  test("only a tenant's permitted writes count against its rate limit", async () => {
    const tenant = await newTenant();
    const counted = [];
    const limit = async ({ key }) => ({ success: counted.push(key) <= 1 });
    const api = tenant.on({ WRITE_LIMITER: { limit } });
    expect(await statusOf(api.as(await tenant.newKey([])), "PUT", "/secrets/A", { value: "v" })).toBe(403);
    await api.put("/secrets/A", { value: "v" });
    const { status, headers, json } = await api.raw("PUT", "/secrets/B", { value: "v" });
    expect([status, json.error.code, headers.get("retry-after")]).toEqual([429, "rate_limited", "60"]);
    expect(await api.list("/secrets")).toHaveLength(1);
    expect(counted).toEqual([tenant.id, tenant.id]);
  });
});

describe("secrets", () => {
  test("a value is encrypted, kept exactly, and never returned", async () => {
    const tenant = await newTenant();
    const value = "\uFEFFhunter2 組\0\n";
    const replies = [
      await tenant.raw("PUT", "/secrets/A", { value: "old" }),
      await tenant.raw("PUT", "/secrets/A", { value }),
    ];
    expect(replies.map((reply) => reply.status)).toEqual([201, 200]);
    expect(
      JSON.stringify([replies, await tenant.list("/secrets"), await rowsOf("secrets", tenant.id)]),
    ).not.toContain("hunter2");
    expect((await loadSecrets(env, tenant.id)).get("A")).toBe(value);
    await tenant.delete("/secrets/A");
    expect((await loadSecrets(env, tenant.id)).get("A")).toBeUndefined();
  });

  test("a value copied to another name or tenant does not open, and spoils no other", async () => {
    const [a, b] = [await newTenant(), await newTenant()];
    await a.put("/secrets/A", { value: "first" });
    const [{ value }] = await rowsOf("secrets", a.id);
    const insert = env.DB.prepare("INSERT INTO secrets (tenant, name, value) VALUES (?, ?, ?)");
    await env.DB.batch([insert.bind(a.id, "B", value), insert.bind(b.id, "A", value)]);
    const [ofA, ofB] = [await loadSecrets(env, a.id), await loadSecrets(env, b.id)];
    expect([ofA.get("A"), ofA.get("B"), ofB.get("A")]).toEqual(["first", undefined, undefined]);
  });

  test("without SECRETS_KEY nothing is stored, and the reply says why", async () => {
    const tenant = await newTenant();
    const reply = await tenant.on({ SECRETS_KEY: undefined }).raw("PUT", "/secrets/A", { value: "v" });
    expect([reply.status, reply.text]).toEqual([503, expect.stringContaining("SECRETS_KEY")]);
    expect(await tenant.list("/secrets")).toEqual([]);
  });

  test("a full tenant can replace a secret, but not add one", async () => {
    const tenant = await newTenant();
    const names = JSON.stringify(Array.from({ length: 500 }, (_, index) => `S${index}`));
    await env.DB.prepare("INSERT INTO secrets (tenant, name, value) SELECT ?, value, '' FROM json_each(?)")
      .bind(tenant.id, names)
      .run();
    expect(await statusOf(tenant, "PUT", "/secrets/S0", { value: "v" })).toBe(200);
    expect(await statusOf(tenant, "PUT", "/secrets/MORE", { value: "v" })).toBe(409);
  });

  test("a rotation resumes, loses nothing, and counts what neither key opens", async () => {
    await env.DB.exec("DELETE FROM secrets");
    const tenant = await newTenant();
    for (let index = 0; index < 120; index++) await saveSecret(env, tenant.id, `S${index}`, `value ${index}`);
    await env.DB.exec("UPDATE secrets SET name = 'MOVED' WHERE name = 'S0'");
    const during = { SECRETS_KEY: "the-next-key", SECRETS_KEY_PREVIOUS: env.SECRETS_KEY };
    const valuesUnder = async (keys) => {
      const secrets = await loadSecrets({ DB: env.DB, ...keys }, tenant.id);
      return [secrets.get("S1"), secrets.get("S119")];
    };

    expect(await rotateSecrets({ DB: env.DB, ...during }, 1)).toEqual({
      rotated: 99,
      remaining: 20,
      unreadable: 1,
    });
    expect(await valuesUnder(during)).toEqual(["value 1", "value 119"]);
    expect(await admin.on(during).post("/admin/secrets/rotate")).toEqual({
      rotated: 20,
      remaining: 0,
      unreadable: 1,
    });
    expect(await valuesUnder({ SECRETS_KEY: "the-next-key" })).toEqual(["value 1", "value 119"]);
    expect(await admin.post("/admin/secrets/rotate")).toEqual({ rotated: 0, remaining: 0, unreadable: 119 });
  });
});

describe("usage", () => {
  const spent = (day, model, usd) => {
    return {
      day,
      model,
      usd,
      model_calls: 1,
      input_tokens: 10,
      output_tokens: 5,
      cache_read_tokens: 0,
      cache_write_tokens: 0,
    };
  };

  async function tenantWithUsage() {
    const tenant = await newTenant();
    const [a, b] = ["a", "b"].map((team) => ({ tenant: tenant.id, team, team_id: newId("team") }));
    await saveUsage(env.DB, a, [spent("2026-12-01", "small", 0.05)]);
    await saveUsage(env.DB, a, [spent("2026-11-30", "small", 4), spent("2026-12-01", "small", 0.1)]);
    await saveUsage(env.DB, b, [spent("2026-12-01", "large", 0.2), spent("2026-12-31", "large", 1)]);
    return { tenant, a, b };
  }

  test("is not lowered by a write that arrives late, and a request that is listed has not expired", async () => {
    const team = await newTeam();
    const record = { id: newId("req"), payload: {}, expires_at: "2026-01-01T00:00:00.000Z" };
    for (const usd of [2, 1]) {
      const total = spent("2026-12-01", "small", usd);
      await saveUsage(env.DB, team.identity, [total]);
      await writeCopies(env.DB, team.identity, [
        { ...total, type: "user_usage", user: "ann" },
        { type: "request_opened", record },
      ]);
    }
    expect(await team.tenant.list("/usage?group_by=team")).toMatchObject([{ usd: 2 }]);
    expect(await team.tenant.list("/usage?group_by=user")).toMatchObject([{ user: "ann", usd: 2 }]);
    expect(await team.tenant.list("/requests")).toEqual([]);
  });

  test("is totalled by any of day, team and model", async () => {
    const { tenant } = await tenantWithUsage();
    expect((await tenant.list("/usage"))[0]).toEqual({ ...spent("2026-11-30", "small", 4), team: "a" });
    expect(await tenant.list("/usage?group_by=team")).toMatchObject([
      { team: "a", usd: 4.1, input_tokens: 20 },
      { team: "b", usd: 1.2 },
    ]);
    expect(
      await tenant.list("/usage?group_by=day&from=2026-12-01&to=2026-12-02T08:00:00%2B09:00"),
    ).toMatchObject([{ day: "2026-12-01", usd: 0.3 }]);
    const { next_cursor } = await tenant.get("/usage?group_by=model&limit=1");
    expect(await tenant.get(`/usage?group_by=model&cursor=${next_cursor}`)).toMatchObject({
      data: [{ model: "small" }],
      next_cursor: null,
    });
  });

  test("lists a cost that has no model call", async () => {
    const { tenant, a } = await tenantWithUsage();
    await saveUsage(env.DB, a, [{ ...spent("2026-12-01", "container", 0.07), model_calls: 0 }]);
    expect((await tenant.list("/usage?group_by=model"))[0]).toMatchObject({ model: "container", usd: 0.07 });
  });

  test("only the admin sees it across tenants", async () => {
    const [{ tenant }, other] = [await tenantWithUsage(), await newTenant()];
    expect(await admin.list("/usage")).toContainEqual(
      expect.objectContaining({ tenant: tenant.id, usd: 5.3 }),
    );
    expect(await other.list("/usage?group_by=tenant")).toEqual([]);
  });

  test("the cap is the tenant's own, else the default unless it brings its own Anthropic key", async () => {
    const { tenant, a, b } = await tenantWithUsage();
    expect(await readAllowance(env.DB, a, "2026-12")).toMatchObject({
      cap_usd: 500,
      spent_by_others_usd: 1.2,
    });
    await tenant.put("/secrets/ANTHROPIC_API_KEY", { value: "not-a-key" });
    expect(await readAllowance(env.DB, b, "2026-12")).toMatchObject({
      cap_usd: null,
      spent_by_others_usd: 0.1,
    });
    await admin.put(`/tenants/${tenant.id}`, { monthly_usd: 0 });
    expect(await readAllowance(env.DB, b, "2027-01")).toMatchObject({ cap_usd: 0, spent_by_others_usd: 0 });
  });

  test("outlives its team, but not its tenant", async () => {
    const tenant = await newTenant();
    const team = await reserveTeam(env.DB, tenant.id, "crew");
    await saveUsage(env.DB, team, [spent("2026-12-01", "small", 2)]);
    await deleteTeamRow(env.DB, team.team_id);
    expect(await tenant.list("/usage")).toMatchObject([{ team: "crew", usd: 2 }]);
    await admin.delete(`/tenants/${tenant.id}`);
    await saveUsage(env.DB, team, [spent("2026-12-01", "small", 3)]);
    expect(await rowsOf("usage", tenant.id)).toEqual([]);
  });
});

test("every table goes with its tenant, by a cascade that an index serves", async () => {
  const all = async (query) => (await env.DB.prepare(query).all()).results;
  const names = (await all("SELECT name FROM sqlite_master WHERE type = 'table'")).map(({ name }) => name);
  const ofDeployment = ["tenants", "templates", "heartbeats"];
  const tables = names.filter((name) => !/^(sqlite_|_cf_|d1_)/.test(name) && !ofDeployment.includes(name));
  expect(tables).toContain("teams");
  for (const table of tables) {
    const references = await all(`PRAGMA foreign_key_list(${table})`);
    expect(references, table).not.toEqual([]);
    for (const { from, on_delete } of references) {
      const [{ detail }] = await all(`EXPLAIN QUERY PLAN SELECT 1 FROM ${table} WHERE ${from} = ''`);
      // A template that a team follows must not be deleted.
      const action = detail.includes("teams_by_template") ? "NO ACTION" : "CASCADE";
      expect([on_delete, detail]).toEqual([action, expect.stringMatching(`^SEARCH ${table} `)]);
    }
  }
});

describe("dead letters", () => {
  async function bury(...bodies) {
    const messages = bodies.map((body) => ({ id: newId("m"), timestamp: new Date(), attempts: 1, body }));
    const batch = createMessageBatch("kumi-dead-letters", messages);
    await recordDeadLetters(env, batch);
    await recordDeadLetters(env, batch);
    return messages.map((message) => message.id);
  }
  const letters = async (ids) =>
    (await admin.list("/admin/dead-letters")).filter(({ id }) => ids.includes(id));

  test("each is recorded once, however malformed, and goes with its team", async () => {
    const { tenant, team_id } = await reserveTeam(env.DB, (await newTenant()).id, "crew");
    const body = { type: "notification", tenant, team_id };
    const ids = await bury(body, "nonsense", { ...body, team_id: "team_gone" });
    expect(await letters(ids)).toMatchObject([
      { ...body, body },
      { type: null, body: "nonsense" },
    ]);
    await deleteTeamRow(env.DB, team_id);
    expect(await letters(ids)).toMatchObject([{ body: "nonsense" }]);
    await admin.delete(`/admin/dead-letters/${ids[1]}`);
    expect(await letters(ids)).toEqual([]);
  });

  test("one goes with the thread of its job", async () => {
    const crew = await newCrew({ lead: script() });
    const jobs = [await crew.run("Go.", { thread: "deleted" }), await crew.run("Go.", { thread: "kept" })];
    const ids = await bury(...jobs.map(({ id }) => ({ ...crew.identity, envelope: { job_id: id } })));
    await crew.delete("/threads/deleted");
    await until(async () => (await letters(ids)).length < 2);
    expect(await letters(ids)).toMatchObject([{ id: ids[1] }]);
  });

  test("one is forgotten only once the queue has taken it back", async () => {
    const [id] = await bury({ type: "firing" });
    const replay = (send) =>
      statusOf(admin.on({ QUEUE: { send } }), "POST", `/admin/dead-letters/${id}/replay`);
    const sent = [];
    expect(await replay(() => Promise.reject(new Error("Down.")))).toBe(503);
    expect(await replay(async (body) => sent.push(body))).toBe(202);
    expect(await replay(async (body) => sent.push(body))).toBe(404);
    expect(sent).toEqual([{ type: "firing" }]);
  });
});
