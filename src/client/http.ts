import type { Page } from "../records/page.ts";
import { INPUT_LIMITS } from "../util/limits.ts";
import { KumiError, parseJson, refusalIn, unexpected, unreachable } from "./errors.ts";

export interface ClientOptions {
  /** Where Kumi is, such as `https://kumi.example.workers.dev`. */
  url: string;
  /** A tenant's key, or the admin token. */
  key: string;
  /** With the admin token: the tenant to act as. */
  tenant?: string;
  fetch?: (url: string, init: RequestInit) => Promise<Response>;
}

export type Query = Record<string, string | number | boolean | undefined>;

export type PageOptions = { limit?: number; cursor?: string; order?: "asc" | "desc" };

export interface Call {
  query?: Query;
  json?: unknown;
  body?: RequestInit["body"];
  headers?: Record<string, string>;
  signal?: AbortSignal;
}

/** A template tag that encodes each value as one path segment. */
export function path(fixed: TemplateStringsArray, ...values: string[]): string {
  return String.raw(fixed, ...values.map(segment));
}

/** Encodes one segment. Refuses an empty one, `.` and `..`, which would make the request act on another resource. */
function segment(value: string): string {
  if (!/^\.{0,2}$/.test(value)) return encodeURIComponent(value);
  throw new KumiError({
    code: "invalid_request",
    message: `"${value}" cannot be a name or a part of a path.`,
  });
}

export function filePath(file: string): string {
  return `/files/${file.split("/").map(segment).join("/")}`;
}

/** Conditions on a write. One that does not hold is a 412. */
export type Preconditions = {
  /** The `etag` that was last read. */
  ifMatch?: string;
  /** "*": only if nothing is there yet. */
  ifNoneMatch?: string;
};

/** Splits a write's options into its query and the headers of its preconditions. */
export function conditional({ ifMatch, ifNoneMatch, ...query }: Preconditions & Query = {}): Call {
  const given = Object.entries({ "if-match": ifMatch, "if-none-match": ifNoneMatch });
  const headers = given.flatMap(([name, value]) => (value === undefined ? [] : [[name, value]]));
  return { query, headers: Object.fromEntries(headers) };
}

/** Adds a team file or a template to a call: its text as YAML, or its value as JSON. */
export function fileBody(file: string | object, call: Call): Call {
  if (typeof file !== "string") return { ...call, json: file };
  return { ...call, body: file, headers: { ...call.headers, "content-type": "application/yaml" } };
}

/** Requests below one path of the API. Each throws a KumiError unless it gets a 2xx. */
export class Http {
  readonly #options: ClientOptions;
  readonly base: string;

  constructor(options: ClientOptions, prefix: string) {
    this.#options = options;
    this.base = options.url.replace(/\/+$/, "") + prefix;
  }

  async send(
    method: string,
    route: string,
    { query, json, body, headers, signal }: Call = {},
  ): Promise<Response> {
    const { key, tenant, fetch: ownFetch } = this.#options;
    const url = new URL(this.base + route);
    for (const [name, value] of Object.entries(query ?? {})) {
      if (value !== undefined) url.searchParams.set(name, String(value));
    }
    const all = new Headers({ authorization: `Bearer ${key}`, ...headers });
    if (tenant !== undefined) all.set("kumi-tenant", tenant);
    if (json !== undefined) all.set("content-type", "application/json");
    const content = json === undefined ? body : JSON.stringify(json);
    // Node and browsers send a stream only when told that the reply comes after it.
    const duplex = content instanceof ReadableStream ? { duplex: "half" as const } : {};
    const init = { method, headers: all, body: content, signal, ...duplex };
    const response = await this.connected((ownFetch ?? fetch)(url.href, init), signal);
    if (!response.ok) throw await refusalIn(response, this.base);
    return response;
  }

  async json<T>(method: string, route: string, call: Call = {}): Promise<T> {
    const response = await this.send(method, route, call);
    const value = parseJson<T>(await this.connected(response.text(), call.signal));
    if (value === undefined) throw unexpected(response, this.base);
    return value;
  }

  get<T>(route: string, query?: Query): Promise<T> {
    return this.json("GET", route, { query });
  }

  async delete(route: string, options?: Preconditions & Query): Promise<void> {
    await (await this.send("DELETE", route, conditional(options))).body?.cancel();
  }

  /** Reports a failure of the network as a KumiError, and an abort as itself. */
  async connected<T>(work: Promise<T>, signal?: AbortSignal): Promise<T> {
    try {
      return await work;
    } catch (error) {
      signal?.throwIfAborted();
      throw unreachable(this.base, error);
    }
  }
}

/** Every item of a list: `await listAll((page) => team.jobs.list({ ...page, status: "failed" }))`. */
export async function listAll<T>(list: (page: PageOptions) => Promise<Page<T>>): Promise<T[]> {
  const items: T[] = [];
  let cursor: string | undefined;
  do {
    const page = await list({ limit: INPUT_LIMITS.pageSize, cursor });
    items.push(...page.data);
    cursor = page.next_cursor ?? undefined;
  } while (cursor !== undefined);
  return items;
}
