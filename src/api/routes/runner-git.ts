import { authorizationOf, remoteFor } from "../../permissions/git-remotes.ts";
import { pushRefusal } from "../../permissions/pushes.ts";
import { refUpdatesIn } from "../../permissions/receive-pack.ts";
import type { Env } from "../../platform/env.ts";
import { FetchFailure, guardedFetch } from "../../platform/guarded-fetch.ts";
import type { WorkspaceAccess } from "../../records/permissions.ts";
import type { AdmittedRun } from "../../records/rpc/runners.ts";
import { GIT_HEADERS, GIT_URL_HEADER } from "../../records/runner-protocol.ts";
import { RUNNER_LIMITS } from "../../records/runners.ts";
import { secretNamesIn } from "../../records/secrets.ts";
import { loadSecrets } from "../../store/secrets.ts";
import { resolvedRemotes } from "../../tools/builtin/shell.ts";
import { Refusal } from "../../util/errors.ts";
import { rawBody } from "../body.ts";
import { BYTES, type Route } from "../route.ts";
import { RUN_HEADERS, RunPath, runRoute } from "./runner-guards.ts";

/** Relays git's requests from a sandbox to the team's remotes. The token is added here, so no command holds one. */

/** The requests of git's smart protocol, and nothing else that a host serves under a repository's URL. */
const ENDPOINTS = {
  GET: /^([^?#]+)\/info\/refs\?service=git-(upload|receive)-pack$/,
  POST: /^([^?#]+)\/git-(upload|receive)-pack$/,
};

async function relay(env: Env, run: AdmittedRun, request: Request, body?: Uint8Array): Promise<Response> {
  const { access } = run.place;
  if (access.read_only !== null) throw new Refusal("forbidden", `There is no network. ${access.read_only}`);
  const method = body ? "POST" : "GET";
  const url = URL.parse(request.headers.get(GIT_URL_HEADER) ?? "");
  const [, repository, service] = ENDPOINTS[method].exec(url?.href ?? "") ?? [];
  if (!url || !repository)
    throw new Refusal("forbidden", "Only git's own requests go to a remote. Git LFS does not.");
  const names = run.remotes.flatMap((remote) => [remote.url, remote.token ?? ""].flatMap(secretNamesIn));
  const remotes = resolvedRemotes(run.remotes, await loadSecrets(env, run.identity, names));
  const remote = remoteFor(remotes, url);
  if (!remote) {
    const advice = "A person must list it under `git` in the team file, and set any secret that it names.";
    throw new Refusal("forbidden", `${repository} is not an allowed remote of this team. ${advice}`);
  }
  if (service === "receive") checkPush(access, repository, request, body);

  const headers = new Headers([...request.headers].filter(([name]) => GIT_HEADERS.includes(name)));
  headers.set("user-agent", "git/kumi");
  const authorization = authorizationOf(remote);
  if (authorization) headers.set("authorization", authorization);
  // A push is approved for one repository, so it follows no redirect. A fetch may move within the same remote.
  const isSame = (hop: URL): boolean =>
    hop.href === url.href ||
    (service === "upload" &&
      remoteFor(remotes, hop) === remote &&
      ENDPOINTS[method].exec(hop.href)?.[2] === service);
  const answer = await guardedFetch(env, url, {
    method,
    headers,
    body,
    timeoutMs: RUNNER_LIMITS.gitRequestMs,
    maxBytes: RUNNER_LIMITS.fetchBytes,
    refuse: (hop) => (isSame(hop) ? null : "It leads away from the allowed remote."),
  }).catch((error: unknown) => {
    throw error instanceof FetchFailure
      ? new Refusal("unavailable", `The remote did not answer. ${error.message}`)
      : error;
  });
  const type = answer.headers.get("content-type") ?? "";
  if (answer.status === 200 && type.startsWith("application/x-git-")) {
    return new Response(answer.body, { headers: { "content-type": type } });
  }
  // Any other page stays here, because it may echo the token.
  await answer.body?.cancel();
  const advice =
    "Check the repository's name. If that is right, a person must check the remote's token in the team file.";
  throw new Refusal(
    "conflict",
    `The remote did not answer as a git repository does (HTTP ${answer.status}). ${advice}`,
  );
}

/** Lets through exactly the updates that were approved, or that a rule allowed. */
function checkPush(access: WorkspaceAccess, repository: string, request: Request, body?: Uint8Array): void {
  if (!access.may_push || request.headers.has("content-encoding")) {
    throw new Refusal(
      "forbidden",
      "Pushing is denied. It needs approval, so write it plainly in the line: `git push`.",
    );
  }
  for (const update of body ? refUpdatesIn(repository, body) : []) {
    const refusal = pushRefusal(access.approved_pushes ?? [], update);
    if (refusal !== null) throw new Refusal("forbidden", `Pushing is denied. ${refusal}`);
  }
}

const DESCRIPTION = {
  path: "/git",
  headers: { ...RUN_HEADERS, [GIT_URL_HEADER]: "The URL that git asked for." },
  params: RunPath,
  replies: { 200: BYTES },
};

export const runnerGitRoutes: Route[] = [
  runRoute({
    ...DESCRIPTION,
    method: "GET",
    summary: "For `kumi runner`: list the refs of one of the team's git remotes",
    handle: ({ env, lease, request }) => relay(env, lease, request),
  }),
  runRoute({
    ...DESCRIPTION,
    method: "POST",
    summary: "For `kumi runner`: fetch from or push to one of the team's git remotes",
    body: rawBody(RUNNER_LIMITS.pushBytes),
    handle: ({ env, lease, request, body }) => relay(env, lease, request, body),
  }),
];
