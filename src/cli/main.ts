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
for (const stream of [process.stdout, process.stderr]) {
  stream.on("error", (error: Error) => {
    if (systemCode(error) !== "EPIPE") {
      tell(`Cannot write the output: ${error.message}. Check where it is sent.`);
      process.exit(EXIT.failed);
    }
    // A reader may stop reading results, as in `kumi tail | head`. But stderr carries progress, so its loss cuts work short.
    process.exit(process.exitCode ?? (stream === process.stdout ? EXIT.ok : EXIT.cutOff));
  });
}

await runCommand(process.argv.slice(2));
