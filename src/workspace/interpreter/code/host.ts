import { RpcTarget } from "cloudflare:workers";
import * as z from "zod";
import {
  FILE_CHANGES,
  FILE_READS,
  type FileOperation,
  type ListedName,
  type MirroredEntry,
  type OutputStream,
} from "../../../records/script.ts";
import { RUN_LIMITS } from "../../../records/workspace.ts";
import { messageOf } from "../../../util/errors.ts";
import { nameOf, relativeTo } from "../../../util/paths.ts";
import { byteSize, sliceText } from "../../../util/text.ts";
import type { Filesystem } from "../../filesystem.ts";
import { asNodeWould } from "../../fs-error.ts";
import { snapshotOf } from "./snapshot.ts";

const FileCall = z.object({
  operation: z.enum([...FILE_READS, ...FILE_CHANGES]),
  path: z.string(),
  other: z.string().default(""),
  bytes: z.instanceof(Uint8Array).default(new Uint8Array()),
  recursive: z.boolean().default(false),
  mode: z.number().int().optional(),
});
type FileCall = z.infer<typeof FileCall>;

const Prints = z.array(z.tuple([z.enum(["stdout", "stderr"]), z.string()]));

type Operation = (fs: Filesystem, call: FileCall) => unknown;

const OPERATIONS: Record<FileOperation, Operation> = {
  read: (fs, { path }) => fs.read(path),
  write: (fs, { path, bytes }) => fs.write(path, bytes),
  create: (fs, { path, bytes }) => fs.create(path, bytes),
  append: (fs, { path, bytes }) => fs.append(path, bytes),
  stat: (fs, { path }) => ({ ...fs.stat(path), hash: undefined }),
  lstat: (fs, { path }) => ({ ...fs.lstat(path), hash: undefined }),
  list,
  mkdir: (fs, { path, recursive }) => fs.makeDirectory(path, recursive),
  remove: (fs, { path, recursive }) => fs.remove(path, recursive),
  copy: (fs, { path, other, recursive }) => fs.copy(path, other, recursive),
  move: (fs, { path, other }) => fs.move(path, other),
  symlink: (fs, { path, other }) => fs.makeLink(other, path),
  readlink: (fs, { path }) => fs.readLink(path),
  chmod: (fs, { path, mode }) => fs.touch(path, { mode: mode ?? 0 }),
};

/** What a script has printed. The workspace keeps it, so that it survives the script's being stopped. */
export class ScriptOutput {
  stdout = "";
  stderr = "";
  readonly #full = new AbortController();

  /** Aborts at the output limit. */
  get full(): AbortSignal {
    return this.#full.signal;
  }

  print(stream: OutputStream, text: string): void {
    if (this.full.aborted) return;
    const room = RUN_LIMITS.stringBytes - this.stdout.length - this.stderr.length;
    this[stream] += sliceText(text, 0, room);
    if (text.length <= room) return;
    this.stderr += `The script was stopped at the output limit of ${byteSize(RUN_LIMITS.stringBytes)}. Print less.\n`;
    this.#full.abort(new Error("The script printed too much."));
  }
}

/** The Workspace's end of ScriptHostApi, and all that a script can reach. Every argument is parsed, as outside data. */
export class ScriptHost extends RpcTarget {
  readonly #fs: Filesystem;
  readonly #output: ScriptOutput;
  readonly #ended: AbortSignal;
  #hasSentSnapshot = false;

  constructor(fs: Filesystem, output: ScriptOutput, ended: AbortSignal) {
    super();
    this.#fs = fs;
    this.#output = output;
    this.#ended = ended;
  }

  file(request: unknown): { value: unknown } | { failure: string } {
    try {
      this.#ended.throwIfAborted();
      const call = FileCall.parse(request);
      return { value: asNodeWould(() => OPERATIONS[call.operation](this.#fs, call)) };
    } catch (error) {
      return { failure: messageOf(error) };
    }
  }

  /** Only the first call is answered, since each would read many files. */
  snapshot(): MirroredEntry[] | null {
    if (this.#hasSentSnapshot || this.#ended.aborted) return null;
    this.#hasSentSnapshot = true;
    return snapshotOf(this.#fs);
  }

  print(prints: unknown): void {
    if (this.#ended.aborted) return;
    for (const [stream, text] of Prints.parse(prints)) this.#output.print(stream, text);
  }

  untilEnded(): Promise<void> {
    return whenAborted(this.#ended);
  }
}

export function whenAborted(signal: AbortSignal): Promise<void> {
  if (signal.aborted) return Promise.resolve();
  return new Promise((resolve) => signal.addEventListener("abort", () => resolve(), { once: true }));
}

function list(fs: Filesystem, { path, recursive }: FileCall): ListedName[] {
  const children = fs.list(path);
  if (!recursive) return children.map(({ path, kind }) => ({ name: nameOf(path), kind }));
  const directory = fs.stat(path).path;
  return fs.descendants(directory).map(({ path, kind }) => ({ name: relativeTo(directory, path), kind }));
}
