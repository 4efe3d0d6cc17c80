import type { Env } from "../../../platform/env.ts";
import type { PinRequest, PushPin } from "../../../records/pushes.ts";
import { Refusal } from "../../../util/errors.ts";
import type { Tree } from "../../tree.ts";
import type { Executions } from "../executions.ts";
import type { Rehearsal } from "../git/line.ts";
import { runShell } from "./shell.ts";

const NO_PUSH =
  "Tried on a copy of the files, this line did not reach a push, so approving it lets none through.";

/**
 * Finds what a line would push by running it on a throwaway copy of the files, with its pushes recorded instead of
 * sent. Reading the line could not tell: it may change directory, switch branch, or commit before it pushes.
 */
export async function pinPushes(
  env: Env,
  request: PinRequest,
  { executions, tree }: { executions: Executions; tree: Tree },
): Promise<PushPin> {
  const rehearsal: Rehearsal = { pushes: [], withheld: new Set(), onRunner: request.on_runner };
  const copy = tree.atomically(() => tree.branch("scratch"));
  try {
    // With no reader, since the member sees nothing that the rehearsal reads.
    await executions.perform(copy, { ...request, reader: undefined }, (run) =>
      runShell(env, request, run, rehearsal),
    );
  } finally {
    copy.drop();
  }
  const [transfer] = rehearsal.withheld;
  if (transfer) {
    throw new Refusal(
      "invalid_request",
      `Nothing was run. This line needs approval, and what it pushes cannot be shown until its git ${transfer} has run. Split it: ${transfer} in one call, and push in another.`,
    );
  }
  const summary = rehearsal.pushes.map(({ summary }) => summary).join("\n\n") || NO_PUSH;
  return { summary, pushes: rehearsal.pushes.map(({ push }) => push) };
}
