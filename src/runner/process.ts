import { createHash } from "node:crypto";
import type { Offer } from "../records/runner-protocol.ts";
import { RUNNER_LIMITS } from "../records/runners.ts";
import { messageOf } from "../util/errors.ts";
import { SECOND } from "../util/limits.ts";
import { byteSize } from "../util/text.ts";
import type { Run, Task } from "./run.ts";
import { quote } from "./script.ts";
import type { Shell } from "./shell.ts";
import type { WorkingCopy } from "./working-copy.ts";

/** A process is asked to end by closing its input, and is killed if it is still there after this. */
const GRACE_MS = 2 * SECOND;
/** Lines that are waiting to leave the machine. A process that gets further ahead would fill the runner's memory. */
const BACKLOG_BYTES = 4 * RUNNER_LIMITS.lineBytes;
const NEWLINE = 0x0a;

/** A program that serves many calls, in lines of input and output, until it is stopped or left idle. */
export function processTask({ argv, idle_ms }: Extract<Offer["task"], { kind: "process" }>): Task {
  const started = Promise.withResolvers<{ run: Run; shell: Shell; copy: WorkingCopy }>();
  /** Messages are obeyed in order, and those that come before the process has started wait for it. */
  let queue: Promise<unknown> = started.promise;
  let idleTimer: NodeJS.Timeout | undefined;
  return {
    isCommand: false,
    // A process gets a HOME of its own, because it may write secrets there that commands must not read.
    home: `home-${createHash("sha1").update(JSON.stringify(argv)).digest("hex").slice(0, 16)}`,
    line: `exec -- ${argv.map(quote).join(" ")}`,

    onStart(run, shell, copy) {
      idleTimer = setTimeout(() => run.stop(), idle_ms);
      shell.child.stdout?.on("data", lineSender(run)).on("data", () => idleTimer?.refresh());
      started.resolve({ run, shell, copy });
      return async () => {
        clearTimeout(idleTimer);
        await queue;
      };
    },

    receive(message) {
      idleTimer?.refresh();
      queue = queue.then(async () => {
        const { run, shell, copy } = await started.promise;
        try {
          if (message.type === "collect") return await run.report(copy, null);
          if (message.sync) await copy.pull(run.copyUser, false);
          shell.child.stdin?.write(`${message.line.replace(/\n$/, "")}\n`);
        } catch (error) {
          run.stop("stopped", `Its files could not be synced. ${messageOf(error)}`);
        }
      });
    },

    end(shell) {
      shell.child.stdin?.end();
      setTimeout(() => shell.kill(), GRACE_MS).unref();
    },
  };
}

/** Returns a listener that sends each whole line of a stream to Kumi. */
function lineSender(run: Run): (chunk: Buffer) => void {
  const { connection } = run.context;
  let parts: Buffer[] = [];
  let length = 0;
  return (chunk) => {
    for (let start = 0; start < chunk.length; ) {
      const end = chunk.indexOf(NEWLINE, start);
      const part = chunk.subarray(start, end === -1 ? undefined : end);
      start += part.length + 1;
      length += part.length;
      if (length > RUNNER_LIMITS.lineBytes) {
        return run.stop("stopped", `It wrote a line of more than ${byteSize(RUNNER_LIMITS.lineBytes)}.`);
      }
      if (connection.backlog > BACKLOG_BYTES)
        return run.stop("stopped", "It wrote faster than could be sent.");
      parts.push(part);
      if (end === -1) return;
      connection.send({ type: "output", run: run.offer.run, line: Buffer.concat(parts).toString() });
      [parts, length] = [[], 0];
    }
  };
}
