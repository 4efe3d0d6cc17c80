/** The main module of a script's isolate: console, process, timers and `require`. It is JavaScript, as text. */
export const MAIN_SOURCE = String.raw`
import { WorkerEntrypoint } from "cloudflare:workers";
import { Buffer } from "node:buffer";
import path from "node:path";
import { Readable } from "node:stream";
import { format, inspect } from "node:util";
import { fileModules } from "./files.js";
import { builtins, endings, files, paths } from "./program.js";
import { testRunner } from "./test.js";

const CALLS_A_TURN = 20;
const { setTimeout: realTimeout, clearTimeout: realClear } = globalThis;
const nextTurn = (ms = 0) => new Promise((resolve) => realTimeout(resolve, ms));

export default class extends WorkerEntrypoint {
  async run(host, settings) {
    const exit = Promise.withResolvers();
    const output = captureOutput(host, settings.outputLimit, exit.resolve);
    let hasFailed = false;
    const fail = (error) => {
      if (error === EXITED) return;
      hasFailed = true;
      output.print("stderr", describe(error) + "\n");
      exit.resolve(1);
    };
    const activity = trackActivity(fail);
    const process = makeProcess(settings, output, exit.resolve);
    const tests = testRunner((line) => output.print("stdout", line + "\n"), describe);
    const snapshot = settings.needsMirror ? await host.snapshot() : null;
    const disk = fileModules({ host, process, activity, fail, snapshot, stdin: settings.stdin });
    const packages = { ...builtins, ...disk.packages, process, test: tests.api };
    Object.assign(globalThis, { process, global: globalThis });
    addEventListener("unhandledrejection", (event) => fail(event.reason));

    const main = async () => {
      const { exports, returned } = await loader(packages).run(settings.path);
      const exported = exports?.__esModule ? exports.default : undefined;
      const isCallable = typeof exported === "function";
      const value = await (isCallable ? exported() : (exported ?? returned));
      if (value !== undefined) output.print("stdout", show(value) + "\n");
      await activity.idle({ timers: false });
      await tests.run();
      await activity.idle({ timers: !isCallable && !tests.wereDeclared() });
      exit.resolve(process.exitCode ?? 0);
    };
    main().catch(fail);
    const ended = host.untilEnded();
    const code = await Promise.race([exit.promise, ended]);
    await Promise.race([disk.saved(), ended]);
    if (code === 0 && tests.wereCutShort()) output.print("stderr", "The script exited before all its tests had run.\n");
    await output.close();
    return code || Number(hasFailed || tests.wereCutShort() || tests.haveFailed());
  }
}

/** Thrown to unwind the stack once the script has exited. */
const EXITED = new Error("The script has exited.");

function captureOutput(host, limit, exit) {
  let [waiting, size, isOpen, sent] = [[], 0, true, Promise.resolve()];
  const flush = () => host.print(waiting.splice(0));
  function print(stream, text) {
    if (size > limit) return;
    const kept = text.slice(0, limit + 1 - size);
    size += kept.length;
    if (waiting.length === 0) sent = sent.then(flush);
    if (waiting.at(-1)?.[0] === stream) waiting.at(-1)[1] += kept;
    else waiting.push([stream, kept]);
  }
  const writer = (stream) => (text) => {
    if (isOpen) print(stream, text);
    if (size <= limit) return true;
    exit(1);
    throw EXITED;
  };
  const streams = { stdout: writer("stdout"), stderr: writer("stderr") };
  for (const name of ["log", "info", "debug", "dir", "table", "group", "warn", "error", "trace"]) {
    const write = ["warn", "error", "trace"].includes(name) ? streams.stderr : streams.stdout;
    console[name] = (...values) => void write(format(...values) + "\n");
  }
  console.assert = (holds, ...values) => void (holds || console.error("Assertion failed", ...values));
  const seal = () => void (isOpen = false);
  return { print, streams, seal, close: () => (seal(), sent) };
}

function makeProcess({ path: file, cwd, args, stdin }, output, exit) {
  const stream = (write) => ({ write: (text) => write(String(text)), isTTY: false });
  const process = {
    argv: ["js", "/" + file, ...args],
    env: {},
    platform: "linux",
    versions: {},
    exitCode: undefined,
    stdin: Readable.from([Buffer.from(stdin)], { objectMode: false }),
    stdout: stream(output.streams.stdout),
    stderr: stream(output.streams.stderr),
    cwd: () => "/" + cwd,
    on: () => process,
    hrtime: globalThis.process.hrtime,
    nextTick: (callback, ...values) => queueMicrotask(() => callback(...values)),
    exit(code = process.exitCode ?? 0) {
      exit(Number(code));
      output.seal();
      throw EXITED;
    },
  };
  return process;
}

/** As in Node, a plain script is over when no file operation or timer of its own is left. */
function trackActivity(fail) {
  const timers = new Map();
  const unawaited = new Set();
  let [calls, answered, lastId] = [0, 0, 0];
  const start = (repeats) => (callback, ms, ...values) => {
    const id = ++lastId;
    const arm = () => timers.set(id, realTimeout(() => fire().catch(fail), ms));
    const fire = async () => {
      if (repeats) arm();
      else timers.delete(id);
      await callback(...values);
    };
    arm();
    const timer = {
      ref: () => (unawaited.delete(id), timer),
      unref: () => (unawaited.add(id), timer),
      [Symbol.toPrimitive]: () => id,
    };
    return timer;
  };
  const clear = (timer) => void (realClear(timers.get(Number(timer))), timers.delete(Number(timer)));
  const setImmediate = (callback, ...values) => start(false)(callback, 0, ...values);
  Object.assign(globalThis, { setTimeout: start(false), setInterval: start(true), setImmediate });
  Object.assign(globalThis, { clearTimeout: clear, clearInterval: clear, clearImmediate: clear });
  return {
    during(promise) {
      calls++;
      promise.finally(() => calls--);
    },
    /** Calls can be answered, or fail, without the event loop turning, so a loop of them would starve it. */
    async paced(promise) {
      try {
        return await promise;
      } finally {
        if (++answered % CALLS_A_TURN === 0) await nextTurn(1);
      }
    },
    async idle(counting) {
      do await nextTurn(1);
      while (calls > 0 || (counting.timers && timers.keys().some((id) => !unawaited.has(id))));
    },
  };
}

function loader(packages) {
  const started = new Map();
  function start(file) {
    const filename = "/" + file;
    const dirname = path.dirname(filename);
    const module = { exports: {}, meta: { url: "file://" + encodeURI(filename), filename, dirname } };
    started.set(file, module);
    const require = Object.assign((name) => load(String(name), dirname), { main: started.values().next().value });
    module.done = files[paths.indexOf(file)].call(module.exports, module, module.exports, require, filename, dirname);
    return module;
  }
  function load(name, directory) {
    if (!/^(\.|\/|file:)/.test(name)) return loadPackage(name);
    const stem = path.resolve(directory, name.startsWith("file:") ? decodeURI(new URL(name).pathname) : name).slice(1);
    const file = endings.map((ending) => stem + ending).find((candidate) => paths.includes(candidate));
    if (file === undefined) throw new Error("Cannot find module " + name + " from " + directory + ".");
    const isNew = !started.has(file);
    const module = started.get(file) ?? start(file);
    if (module.failure) throw module.failure.error;
    if (isNew && !module.loaded) throw new Error(file + " awaits at its top level, which only the file that is run may do.");
    return module.exports;
  }
  function loadPackage(name) {
    const bare = name.replace(/^node:/, "");
    if (Object.hasOwn(packages, bare)) return packages[bare];
    throw new Error("Cannot import " + name + ": there are no npm packages, processes or network here. Import workspace files by relative path.");
  }
  return {
    async run(file) {
      const module = start(file);
      const returned = await module.done;
      if (module.failure) throw module.failure.error;
      return { exports: module.exports, returned };
    },
  };
}

function show(value) {
  if (typeof value === "string") return value;
  try {
    const isPlain = Array.isArray(value) || Object.getPrototypeOf(value) === Object.prototype;
    if (isPlain) return JSON.stringify(value);
  } catch {}
  return inspect(value, { depth: 6 });
}

/** An error with only the script's own stack frames, under their workspace paths. */
function describe(error) {
  if (!(error instanceof Error)) return "Uncaught " + inspect(error);
  const frames = [...String(error.stack).matchAll(/file-(\d+)\.js:(\d+)/g)];
  const places = frames.map(([, index, line]) => "\n    at " + paths[index] + ":" + line);
  return error.name + ": " + error.message + places.join("");
}
`;
