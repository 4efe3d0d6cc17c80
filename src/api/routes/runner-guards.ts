import * as z from "zod";
import { dispatcherOf } from "../../platform/dispatcher.ts";
import type { AdmittedRun, RunClaim } from "../../records/rpc/runners.ts";
import { PROTOCOL_HEADER, PROTOCOL_VERSION, TOKEN_HEADER } from "../../records/runner-protocol.ts";
import { Refusal, unwrap } from "../../util/errors.ts";
import { authenticateRunner } from "../auth.ts";
import { guardedBy, type Incoming } from "../route.ts";

/** Who may call the routes that `kumi runner` uses. They are not rate-limited as writes, since a sync makes many. */

export const RUNNER_HEADERS = { [PROTOCOL_HEADER]: "The version of the protocol that the runner speaks." };
export const RUN_HEADERS = { ...RUNNER_HEADERS, [TOKEN_HEADER]: "The token that came with the run's offer." };
export const RunPath = z.object({ id: z.string() });

type RunnerGrant = { runner: Awaited<ReturnType<typeof authenticateRunner>> };

/** Admits a runner's key, if the runner speaks this version of the protocol. */
export const runnerRoute = guardedBy({ access: "runner", prefix: "/v1/runner", admit: admitRunner });

/** Admits only the runner that holds the run in the path. */
export const runRoute = guardedBy<{ lease: AdmittedRun }>({
  access: "runner",
  prefix: "/v1/runner/runs/{id}",
  async admit(incoming) {
    const { runner } = await admitRunner(incoming);
    const claim = claimOf(incoming.request, incoming.segments.id ?? "");
    return { lease: unwrap(await dispatcherOf(incoming.env, runner).admitRun(claim)) };
  },
});

export function claimOf(request: Request, id: string): RunClaim {
  return { id, token: request.headers.get(TOKEN_HEADER) ?? "" };
}

async function admitRunner({ env, request }: Incoming): Promise<RunnerGrant> {
  const runner = await authenticateRunner(env, request);
  const version = Number(request.headers.get(PROTOCOL_HEADER)) || 0;
  if (version === PROTOCOL_VERSION) return { runner };
  const older =
    version < PROTOCOL_VERSION
      ? "the runner (install the deployment's version of Kumi)"
      : "the deployment (kumi deploy)";
  throw new Refusal(
    "invalid_request",
    `The runner speaks version ${version} of the protocol, and this deployment speaks version ${PROTOCOL_VERSION}. Upgrade ${older}.`,
  );
}
