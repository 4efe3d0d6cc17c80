import { constants } from "node:os";
import { EXIT } from "./errors.ts";
import { runCommand } from "./program.ts";

// Exiting, unlike dying of the signal, runs the handlers that stop workerd and wrangler.
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
  process.on(signal, () => process.exit(128 + constants.signals[signal]));
}
// A parent that gave this process an IPC channel has gone when it closes.
process.on("disconnect", () => process.exit(EXIT.failed));
process.channel?.unref();
// Exit quietly when the reader of a pipe has gone, as in `kumi tail | head`.
for (const stream of [process.stdout, process.stderr]) stream.on("error", () => process.exit());

await runCommand(process.argv.slice(2));
