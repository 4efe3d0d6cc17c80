import type { Offer } from "../records/runner-protocol.ts";
import { RUNNER_LIMITS } from "../records/runners.ts";
import { byteSize } from "../util/text.ts";
import { withRealUrls } from "./git.ts";
import { Progress } from "./output.ts";
import type { Task } from "./run.ts";
import { quote } from "./script.ts";

const ENDLESS = `It was stopped because it had printed more than ${byteSize(RUNNER_LIMITS.printedBytes)}. Send long output to a file, or through head.`;

/** A member's shell line, which runs to its end or its time limit. */
export function commandTask({ command, timeout_ms }: Extract<Offer["task"], { kind: "command" }>): Task {
  return {
    isCommand: true,
    home: "home",
    line: `eval ${quote(command.replaceAll("\0", ""))}`,
    end: (shell) => shell.kill(),
    onStart(run, { child }) {
      const progress = new Progress((text) =>
        run.context.connection.send({ type: "progress", run: run.offer.run, text: withRealUrls(text) }),
      );
      for (const stream of [child.stdout, child.stderr]) {
        stream?.on("data", progress.listener()).on("data", () => {
          if (run.stdout.bytes + run.stderr.bytes > RUNNER_LIMITS.printedBytes) run.stop("stopped", ENDLESS);
        });
      }
      const timer = setTimeout(() => run.stop("timed_out"), timeout_ms);
      return () => {
        clearTimeout(timer);
        progress.flush();
      };
    },
  };
}
