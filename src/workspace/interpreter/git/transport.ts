import { Buffer } from "node:buffer";
import type { GitHttpRequest, GitHttpResponse, HttpClient } from "isomorphic-git";
import { authorizationOf, remoteFor } from "../../../permissions/git-remotes.ts";
import type { Env } from "../../../platform/env.ts";
import { FetchFailure, guardedFetch } from "../../../platform/guarded-fetch.ts";
import { GIT_LIMITS, type GitRemote } from "../../../records/workspace.ts";
import type { Semaphore } from "../../../util/semaphore.ts";
import { byteSize } from "../../../util/text.ts";
import type { Guard } from "../../guard.ts";
import { fatal } from "../arguments.ts";

const ENDPOINT = /\/(info\/refs|git-upload-pack|git-receive-pack)$/;

/** Makes git's HTTP requests, to the team's remotes only. Tokens are added here, so none is stored or printed. */
export class GitTransport implements HttpClient {
  readonly #env: Env;
  readonly #remotes: GitRemote[];
  readonly #guard: Guard;
  readonly #signal: AbortSignal;
  readonly #lock: Semaphore;

  constructor(env: Env, remotes: GitRemote[], run: { guard: Guard; signal: AbortSignal; lock: Semaphore }) {
    this.#env = env;
    this.#remotes = remotes;
    this.#guard = run.guard;
    this.#signal = run.signal;
    this.#lock = run.lock;
  }

  /** Refuses a repository's URL that the team may not use, before anything stores it. */
  check(address: string): GitRemote {
    const url = URL.parse(address);
    if (!url?.protocol.startsWith("http") || url.username || url.password || /[?#\s]/.test(address)) {
      throw fatal("A remote is a plain http or https URL, with no credentials in it: Kumi adds those.");
    }
    const remote = remoteFor(this.#remotes, url);
    if (remote) return remote;
    const advice = "A person must list it under `git` in the team file, and set any secret that it names.";
    throw fatal(`${address} is not an allowed remote of this team. ${advice}`);
  }

  checkMayPush(): void {
    const { read_only, may_push } = this.#guard.access;
    if (may_push && read_only === null) return;
    const advice = "It needs approval, so write it plainly in the line: `git push`.";
    throw this.#guard.deny("run", `Pushing is denied. ${read_only ?? advice}`);
  }

  /** Makes one request, and lets other git commands run meanwhile, so that a slow remote holds up only its own caller. */
  readonly request = (request: GitHttpRequest): Promise<GitHttpResponse> =>
    this.#lock.stepAside(() => this.#exchange(request));

  async #exchange({ url, method, headers, body }: GitHttpRequest): Promise<GitHttpResponse> {
    if (/git-receive-pack$/.test(url)) this.checkMayPush();
    const remote = this.check(url.replace(/\?service=[\w-]+$/, ""));
    const authorization = authorizationOf(remote);
    const isSameRemote = (hop: URL): boolean =>
      remoteFor(this.#remotes, hop) === remote && ENDPOINT.test(hop.pathname);
    try {
      const response = await guardedFetch(this.#env, url, {
        method,
        headers: { ...headers, "user-agent": "git/kumi", ...(authorization && { authorization }) },
        body: body && Buffer.concat(await collect(body)),
        signal: this.#signal,
        timeoutMs: GIT_LIMITS.requestMs,
        maxBytes: GIT_LIMITS.packBytes,
        refuse: (hop) => (isSameRemote(hop) ? null : "It leads away from the allowed remote."),
      });
      // Read whole, so that a download that is too large fails before any ref has moved.
      const chunks = await collect(response.body ?? []);
      if (response.status !== 200) throw fatal(statusInWords(response.status));
      const received = { headers: Object.fromEntries(response.headers), body: drain(chunks) };
      return { url, method, statusCode: response.status, statusMessage: response.statusText, ...received };
    } catch (error) {
      if (this.#signal.aborted) throw fatal("The remote had not answered when this run ended.");
      if (!(error instanceof FetchFailure) || error.kind !== "too_large") throw error;
      const limit = byteSize(GIT_LIMITS.packBytes);
      throw fatal(
        `The repository is too large: one download is limited to ${limit}. Try git clone --depth 1.`,
      );
    }
  }

  /** Hides tokens in an error. A server may echo one in base64, which the pipeline's own redaction would miss. */
  redact(text: string): string {
    const secrets = this.#remotes.flatMap((remote) => [
      authorizationOf(remote)?.slice("Basic ".length),
      remote.token,
    ]);
    return secrets.reduce<string>(
      (rest, secret) => (secret ? rest.replaceAll(secret, "[token]") : rest),
      text,
    );
  }
}

function statusInWords(status: number): string {
  if (status === 404)
    return "The remote has no such repository (HTTP 404), or the team's token cannot see it.";
  if (status !== 401 && status !== 403) return `The remote answered HTTP ${status}.`;
  return `The remote refused access (HTTP ${status}). A person must check this remote's token in the team file.`;
}

async function collect(chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>): Promise<Uint8Array[]> {
  const collected = [];
  for await (const chunk of chunks) collected.push(chunk);
  return collected;
}

/** Lets go of each chunk as it is read. */
async function* drain(chunks: Uint8Array[]): AsyncIterableIterator<Uint8Array> {
  for (let chunk = chunks.shift(); chunk; chunk = chunks.shift()) yield chunk;
}
