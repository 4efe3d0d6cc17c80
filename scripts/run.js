// Runs any command with a recent Node and the dependencies in place: node scripts/run.js vitest run
import { handOver, prepare } from "../bin/launcher.js";

const [command, ...args] = process.argv.slice(2);
await prepare();
handOver(command, args, { shell: process.platform === "win32" });
