import { env, exports } from "cloudflare:workers";
import { newId } from "../../src/records/ids.ts";

export const ORIGIN = "https://kumi.test";

function encode(body) {
  const isRaw = typeof body === "string" || body instanceof Uint8Array || body instanceof ReadableStream;
  return isRaw ? body : JSON.stringify(body);
}

function parseOrUndefined(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/**
 * A client of the Worker's real fetch handler, for the paths below `base`. `fetch` gives the Response, `raw`
 * gives any reply read whole, and the rest give the JSON of a 2xx or throw. Text and bytes are sent as they are.
 */
export function client(base = "", key = undefined, defaultHeaders = {}) {
  const fetch = (method, path = "", body = undefined, headers = {}) =>
    exports.default.fetch(ORIGIN + base + path, {
      method,
      redirect: "manual",
      headers: { ...(key && { authorization: `Bearer ${key}` }), ...defaultHeaders, ...headers },
      body: encode(body),
    });
  const raw = async (...request) => {
    const response = await fetch(...request);
    const bytes = new Uint8Array(await response.arrayBuffer());
    const text = new TextDecoder().decode(bytes);
    return { status: response.status, headers: response.headers, bytes, text, json: parseOrUndefined(text) };
  };
  const succeed =
    (method) =>
    async (path = "", ...rest) => {
      const { status, text, json } = await raw(method, path, ...rest);
      if (status >= 300) throw new Error(`${method} ${base}${path} gave ${status}: ${text.slice(0, 500)}`);
      return json;
    };
  const get = succeed("GET");
  return {
    base,
    key,
    fetch,
    raw,
    get,
    post: succeed("POST"),
    put: succeed("PUT"),
    patch: succeed("PATCH"),
    delete: succeed("DELETE"),
    /** Every item of a list, through all its pages. */
    async list(path) {
      const items = [];
      let cursor = "";
      while (cursor !== null) {
        const page = await get(
          `${path}${path.includes("?") ? "&" : "?"}limit=1000&cursor=${encodeURIComponent(cursor)}`,
        );
        items.push(...page.data);
        cursor = page.next_cursor;
      }
      return items;
    },
    /** The same caller, further down: `tenant.at("/teams/crew")`. */
    at: (path) => client(base + path, key, defaultHeaders),
    /** The same place, with another key or none. */
    as: (otherKey) => client(base, otherKey),
  };
}

/** No key, at the root. */
export const anyone = client();
export const admin = client("/v1", env.ADMIN_TOKEN);

/** A fresh tenant, and a client at /v1 with its manage key. */
export async function newTenant(settings = {}) {
  const { id, api_key } = await admin.put(`/tenants/${newId("t")}`, settings);
  const api = client("/v1", api_key);
  const newKey = async (scopes, teams = undefined) =>
    (await api.post("/keys", { name: "test", scopes, teams })).key;
  return { ...api, id, newKey };
}

/** Applies a team file, for a fresh tenant unless one is given. Gives a client at the team's routes. */
export async function newTeam(file = {}, { tenant = undefined, name = "crew" } = {}) {
  const owner = tenant ?? (await newTenant());
  const api = owner.at(`/teams/${name}`);
  await api.put("", file);
  const team_id = await env.DB.prepare("SELECT id FROM teams WHERE tenant = ? AND name = ?")
    .bind(owner.id, name)
    .first("id");
  return { ...api, tenant: owner, identity: { tenant: owner.id, team: name, team_id } };
}
