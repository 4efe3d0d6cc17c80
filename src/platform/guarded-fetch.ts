import ipaddr from "ipaddr.js";
import { messageOf, Refusal } from "../util/errors.ts";
import type { Env } from "./env.ts";

/** The one way out for every URL that a tenant or a model supplies. */

const MAX_REDIRECTS = 5;
const REDIRECT_STATUSES = [301, 302, 303, 307, 308];
/** The headers that follow a redirect to another origin. Any other may be a credential. */
const PORTABLE_HEADERS = ["accept", "accept-language", "content-type", "user-agent"];
const PRIVATE_SUFFIXES = [".localhost", ".local", ".internal", ".home.arpa", ".localdomain", ".lan"];

export interface GuardedRequest {
  method?: string;
  headers?: HeadersInit;
  body?: string | Uint8Array | null;
  signal?: AbortSignal | null;
  /** Covers the whole exchange, the body included. */
  timeoutMs: number;
  /** Reading a longer body fails. */
  maxBytes: number;
  /** A further test for the URL and each redirect. Returns why it is refused, or null. */
  refuse?: (url: URL) => string | null;
}

/** The request was not answered in full. It may still have taken effect. */
export class FetchFailure extends Error {
  readonly kind: "timeout" | "network" | "too_large";

  constructor(kind: FetchFailure["kind"], message: string) {
    super(message);
    this.kind = kind;
  }
}

function allowsPrivateUrls(env: Pick<Env, "ALLOW_PRIVATE_URLS">): boolean {
  return env.ALLOW_PRIVATE_URLS === "true";
}

/** Why `url` may not be fetched, or null. URL parsing has already reduced an address to one spelling. */
export function urlRefusal(url: URL, allowPrivate: boolean): string | null {
  if (url.protocol !== "https:" && url.protocol !== "http:")
    return "Only http and https URLs can be fetched.";
  if (allowPrivate || isPublicHost(url.hostname)) return null;
  return `${url.hostname} is a private or loopback address, which this deployment does not call (ALLOW_PRIVATE_URLS).`;
}

function isPublicHost(hostname: string): boolean {
  const host = hostname.replace(/^\[|\]$/g, "").replace(/\.+$/, "");
  if (!ipaddr.isValid(host)) {
    return host.includes(".") && !PRIVATE_SUFFIXES.some((suffix) => `.${host}`.endsWith(suffix));
  }
  const address = ipaddr.process(host);
  const isGlobal = address.kind() === "ipv4" || address.match(ipaddr.parseCIDR("2000::/3"));
  return isGlobal && address.range() === "unicast";
}

/** Throws a Refusal if a URL is refused, and a FetchFailure if the exchange or the reading of its body fails. */
export async function guardedFetch(
  env: Pick<Env, "ALLOW_PRIVATE_URLS">,
  target: string | URL,
  request: GuardedRequest,
): Promise<Response> {
  const deadline = new Deadline(request);
  try {
    let hop: Hop = {
      url: parseUrl(target),
      method: request.method ?? "GET",
      headers: withUserAgent(new Headers(request.headers)),
      body: request.body ?? null,
    };
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      const refusal = urlRefusal(hop.url, allowsPrivateUrls(env)) ?? request.refuse?.(hop.url);
      if (refusal)
        throw new Refusal("forbidden", redirects > 0 ? `A redirect was refused: ${refusal}` : refusal);
      const { url, ...init } = hop;
      const response = await fetch(url, { ...init, redirect: "manual", signal: deadline.signal });
      const location = REDIRECT_STATUSES.includes(response.status) && response.headers.get("location");
      if (!location) return bounded(response, request.maxBytes, deadline);
      await response.body?.cancel();
      hop = redirected(hop, response.status, parseUrl(location, url));
    }
    throw new Refusal("forbidden", `The URL redirected more than ${MAX_REDIRECTS} times.`);
  } catch (error) {
    throw deadline.end(error);
  }
}

interface Hop {
  url: URL;
  method: string;
  headers: Headers;
  body: string | Uint8Array | null;
}

/**
 * Adds a User-Agent if there is none. Workers sends none by itself, and some services, such as GitHub's API, refuse
 * a request without one.
 */
function withUserAgent(headers: Headers): Headers {
  if (!headers.has("user-agent")) headers.set("user-agent", "Kumi");
  return headers;
}

function parseUrl(target: string | URL, base?: URL): URL {
  const url = URL.parse(String(target), base?.href);
  if (!url) throw new Refusal("invalid_request", "That is not a valid URL. Give a whole one, with https://.");
  return url;
}

function redirected(hop: Hop, status: number, url: URL): Hop {
  const isSameOrigin = url.origin === hop.url.origin;
  const kept = [...hop.headers].filter(([name]) => isSameOrigin || PORTABLE_HEADERS.includes(name));
  const becomesGet = (status === 303 && hop.method !== "HEAD") || (status <= 302 && hop.method === "POST");
  const headers = new Headers(kept);
  return becomesGet ? { url, headers, method: "GET", body: null } : { ...hop, url, headers };
}

/** A timer that is cleared when the exchange ends, since a pending one keeps an object from hibernating. */
class Deadline {
  readonly signal: AbortSignal;
  readonly #timer: ReturnType<typeof setTimeout>;

  constructor({ timeoutMs, signal }: GuardedRequest) {
    const controller = new AbortController();
    const timeout = new FetchFailure("timeout", `No full answer came within ${timeoutMs / 1000} seconds.`);
    this.#timer = setTimeout(() => controller.abort(timeout), timeoutMs);
    this.signal = signal ? AbortSignal.any([signal, controller.signal]) : controller.signal;
    this.signal.addEventListener("abort", () => this.clear(), { once: true });
  }

  clear(): void {
    clearTimeout(this.#timer);
  }

  /** Clears the timer, and returns the error that the caller should see. */
  end(error: unknown): unknown {
    this.clear();
    if (error instanceof Refusal || error instanceof FetchFailure) return error;
    if (this.signal.aborted) return this.signal.reason;
    return new FetchFailure("network", `The connection failed: ${messageOf(error)}`);
  }
}

function bounded(response: Response, maxBytes: number, deadline: Deadline): Response {
  if (!response.body) {
    deadline.clear();
    return response;
  }
  const reader: ReadableStreamDefaultReader<Uint8Array> = response.body.getReader();
  let size = 0;
  const body = new ReadableStream<Uint8Array>({
    async pull(controller): Promise<void> {
      try {
        const { done, value } = await reader.read();
        if (done) {
          deadline.clear();
          return controller.close();
        }
        size += value.length;
        if (size <= maxBytes) return controller.enqueue(value);
        await reader.cancel();
        throw new FetchFailure("too_large", `The answer is larger than the limit of ${maxBytes} bytes.`);
      } catch (error) {
        controller.error(deadline.end(error));
      }
    },
    async cancel(): Promise<void> {
      deadline.clear();
      await reader.cancel();
    },
  });
  return new Response(body, response);
}
