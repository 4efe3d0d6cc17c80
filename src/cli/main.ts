import { constants } from "node:os";
import { EXIT, systemCode } from "./errors.ts";
import { tell } from "./output.ts";
import { runCommand } from "./program.ts";

// Exiting, unlike dying of the signal, runs the handlers that stop workerd and wrangler.
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
  process.on(signal, () => process.exit(128 + constants.signals[signal]));
}
// A parent that gave this process an IPC channel has gone when it closes.
process.on("disconnect", () => process.exit(EXIT.failed));
process.channel?.unref();
// A command that loses its output before it has an exit code did not succeed. A closed pipe needs no message.
for (const stream of [process.stdout, process.stderr]) {
  stream.on("error", (error: Error) => {
    if (systemCode(error) === "EPIPE") process.exit(process.exitCode ?? EXIT.cutOff);
    tell(`Cannot write the output: ${error.message}. Check where it is sent.`);
    process.exit(EXIT.failed);
  });
}

await runCommand(process.argv.slice(2));
