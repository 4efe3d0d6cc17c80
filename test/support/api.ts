import { createExecutionContext } from "cloudflare:test";
import { env } from "cloudflare:workers";
import worker from "../../src/index.ts";
import { newId } from "../../src/records/ids.ts";

export const ORIGIN = "https://kumi.test";

function encode(body) {
  const isRaw = typeof body === "string" || body instanceof Uint8Array || body instanceof ReadableStream;
  return isRaw ? body : JSON.stringify(body);
}

/** Calls the handler directly, and not through `exports.default`, so that a test can replace a binding. */
function send(bindings, url, init) {
  return worker.fetch(new Request(url, init), { ...env, ...bindings }, createExecutionContext());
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
export function client(base = "", key = undefined, defaultHeaders = {}, bindings = undefined) {
  const fetch = (method, path = "", body = undefined, headers = {}) =>
    send(bindings, ORIGIN + base + path, {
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
    at: (path) => client(base + path, key, defaultHeaders, bindings),
    /** The same place, with another key or none. */
    as: (otherKey) => client(base, otherKey, {}, bindings),
    /** The same caller, on a deployment with some bindings replaced. */
    on: (replaced) => client(base, key, defaultHeaders, replaced),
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

async function* framesIn(reader) {
  let text = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const frames = (text + chunk.value).split("\n\n");
    text = frames.pop();
    for (const frame of frames) {
      const fields = Object.fromEntries(frame.split("\n").map((line) => line.split(/: (.*)/s)));
      if (fields.data) yield { id: fields.id, event: fields.event, data: JSON.parse(fields.data) };
    }
  }
}

/** Opens a team's event stream. `through(type)` gives the frames up to the next of that type, or to the end. */
export async function readEvents(team, query = "", headers = {}) {
  const response = await team.fetch("GET", `/events${query}`, undefined, {
    accept: "text/event-stream",
    ...headers,
  });
  if (!response.ok) throw new Error(`The stream gave ${response.status}: ${await response.text()}`);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  const frames = framesIn(reader);
  return {
    async through(type) {
      const taken = [];
      while (taken.at(-1)?.event !== type) {
        const { done, value } = await frames.next();
        if (done) break;
        taken.push(value);
      }
      return taken;
    },
    close: () => reader.cancel(),
  };
}
