import { type Transform, transform } from "sucrase";
import { RUN_LIMITS } from "../../../records/workspace.ts";
import { messageOf, Refusal } from "../../../util/errors.ts";
import { parentOf, resolvePath } from "../../../util/paths.ts";
import { byteSize } from "../../../util/text.ts";
import { asBuffer } from "../../bytes.ts";
import type { Filesystem } from "../../filesystem.ts";

/**
 * Gathers a script and what it imports. An isolate evaluates its own modules where no I/O is allowed, so each
 * file is compiled into a function, which the runtime calls during the request: that lets a script await files
 * at its top level. Line numbers are kept.
 */

export interface Script {
  path: string;
  source: string;
}

export interface Program {
  /** The isolate's module for each workspace path. */
  modules: Map<string, string>;
  /** The names that it imports other than by path, such as `node:assert`. */
  packages: string[];
  /** Whether it may call a synchronous function of `fs`. */
  needsMirror: boolean;
}

/** What may be left off the end of an import's path. */
export const ENDINGS = ["", ".js", ".mjs", ".cjs", ".ts", ".json", "/index.js", "/index.ts"];

const LITERAL_IMPORT = /\brequire\(\s*(["'`])([^"'`$\n]+)\1\s*\)/g;
const COMPUTED_IMPORT = /\brequire\(\s*(?!(["'`])[^"'`$\n]+\1\s*\))/;
const SCRIPT_NAME = /\.[cm]?[jt]s$/;

export function gatherProgram(fs: Filesystem, entry: Script): Program {
  const modules = new Map<string, string>();
  const packages = new Set<string>();
  const queue = new Set([entry.path]);
  let [size, hasComputedImport] = [0, false];
  for (const path of queue) {
    const code = path === entry.path ? compile(entry) : compileOrThrowLater(fs, path);
    size += code.length;
    checkSize(queue.size, size);
    modules.set(path, asFunction(code));
    for (const [, , specifier = ""] of code.matchAll(LITERAL_IMPORT)) {
      if (/^[./]/.test(specifier)) addIfFound(queue, fs, resolvePath(parentOf(path), specifier));
      else packages.add(specifier);
    }
    if (hasComputedImport || !COMPUTED_IMPORT.test(code)) continue;
    // A test runner imports the files that it finds, so any script may be needed.
    hasComputedImport = true;
    for (const script of readableScripts(fs)) queue.add(script);
  }
  const usesFs = packages.has("fs") || packages.has("node:fs");
  const needsMirror = usesFs && [...modules.values()].some((code) => /Sync\b/.test(code));
  return { modules, packages: [...packages], needsMirror };
}

function addIfFound(queue: Set<string>, fs: Filesystem, stem: string): void {
  const candidates = ENDINGS.map((ending) => stem + ending);
  const found = candidates.find((path) => fs.isFile(path));
  if (found !== undefined) queue.add(found);
}

function readableScripts(fs: Filesystem): string[] {
  const files = fs.entries().filter(({ kind }) => kind === "file");
  const isOwnScript = (path: string): boolean => SCRIPT_NAME.test(path) && !path.includes("node_modules/");
  return files.map(({ path }) => path).filter((path) => isOwnScript(path) && fs.guard.mayRead(path));
}

function compile({ path, source }: Script): string {
  const text = source.replace(/^\ufeff?(#!.*)?/, "");
  if (path.endsWith(".json")) return `module.exports = JSON.parse(${JSON.stringify(text)});`;
  const transforms: Transform[] = /\.[cm]?ts$/.test(path) ? ["typescript", "imports"] : ["imports"];
  try {
    return transform(text, { transforms, disableESTransforms: true }).code;
  } catch (error) {
    throw new Refusal("invalid_request", `SyntaxError in ${path}: ${messageOf(error)}`);
  }
}

/** A file that cannot be read or compiled matters only if it is really imported. */
function compileOrThrowLater(fs: Filesystem, path: string): string {
  try {
    checkSize(0, fs.stat(path).size);
    return compile({ path, source: asBuffer(fs.read(path)).toString() });
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return `throw new Error(${JSON.stringify(error.message)});`;
  }
}

/** The `try` lets `require` see a failure at once, where an async function would only reject later. */
function asFunction(code: string): string {
  const opening = "export default async function (module, exports, require, __filename, __dirname) { try {";
  const closing = "module.loaded = true; } catch (error) { module.failure = { error }; } }";
  return `${opening} Object.assign(import.meta, module.meta); ${code}\n;${closing}`;
}

function checkSize(modules: number, bytes: number): void {
  if (modules <= RUN_LIMITS.modules && bytes <= RUN_LIMITS.moduleBytes) return;
  const limit = `${RUN_LIMITS.modules} files and ${byteSize(RUN_LIMITS.moduleBytes)}`;
  const advice =
    "An import with a computed name counts every script in the workspace, so name each import in full.";
  throw new Refusal("too_large", `A script and its imports are limited to ${limit}. ${advice}`);
}
