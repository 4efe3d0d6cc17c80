import { Buffer } from "node:buffer";
import type { BufferEncoding, FileContent, FsStat, IFileSystem } from "just-bash/browser";
import { nameOf, parentOf, resolvePath } from "../../records/paths.ts";
import { asBuffer } from "../bytes.ts";
import type { Filesystem } from "../filesystem.ts";
import { asNodeWould, FsError } from "../fs-error.ts";
import type { Entry } from "../tree.ts";

type EncodingOption = BufferEncoding | { encoding?: BufferEncoding | null } | undefined;

export const PROGRAM_DIRECTORY = "/usr/bin";
const DEVICES = ["/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr"];
const SHELLS = ["/bin/sh", "/bin/bash"];

/**
 * The workspace, as just-bash expects a filesystem to be. The devices and the commands' own paths answer
 * when they are named, but are no part of the workspace, and appear in no listing.
 */
export function shellFs(fs: Filesystem, programs: ReadonlySet<string>): IFileSystem {
  const isDevice = (path: string): boolean => DEVICES.includes(path);
  const isProgram = (path: string): boolean =>
    (parentOf(path) === PROGRAM_DIRECTORY && programs.has(nameOf(path))) || SHELLS.includes(path);
  const isVirtual = (path: string): boolean => isDevice(path) || isProgram(path);
  const virtualEntry = (path: string): Entry | null =>
    isVirtual(path) ? { path, kind: "file", hash: "", size: 0, mode: 0o777, mtime: 0 } : null;
  const read = (path: string): Uint8Array => (isVirtual(path) ? new Uint8Array() : fs.read(path));
  const write = (path: string, bytes: Uint8Array): void => {
    // Refused this, the interpreter keeps the files of `<(…)` in its own memory.
    if (path.startsWith("/dev/fd/")) throw new FsError("EINVAL", `${path} is not a file of the workspace.`);
    if (!isDevice(path)) fs.write(path, bytes);
  };

  return {
    resolvePath: (base, path) => `/${resolvePath(base, path)}`,
    getAllPaths: () => fs.tree.descendants("").map(({ path }) => `/${path}`),
    exists: call((path) => isVirtual(path) || fs.exists(path)),
    stat: call((path) => statOf(virtualEntry(path) ?? fs.stat(path))),
    lstat: call((path) => statOf(virtualEntry(path) ?? fs.lstat(path))),
    realpath: call((path) => (isVirtual(path) ? path : `/${fs.stat(path).path}`)),
    readlink: call((path) => fs.readLink(path)),
    readdir: call((path) => fs.list(path).map((entry) => nameOf(entry.path))),
    readdirWithFileTypes: call((path) =>
      fs.list(path).map((entry) => ({ name: nameOf(entry.path), ...statOf(entry) })),
    ),
    readFileBuffer: call(read),
    readFile: call((path, option) => asBuffer(read(path)).toString(encodingOf(option))),
    writeFile: call((path, content, option) => write(path, bytesOf(content, option))),
    appendFile: call((path, content, option) => {
      if (!isDevice(path)) fs.append(path, bytesOf(content, option));
    }),
    mkdir: call((path, options) => fs.makeDirectory(path, options?.recursive ?? false)),
    createExclusive: call((path, { directory }) => {
      if (fs.exists(path)) throw new FsError("EEXIST", `${path} already exists.`);
      if (directory) fs.makeDirectory(path, true);
      else fs.write(path, new Uint8Array());
    }),
    rm: call((path, options) => {
      try {
        fs.remove(path, options?.recursive ?? false);
      } catch (error) {
        if (!(options?.force && error instanceof FsError && error.errno === "ENOENT")) throw error;
      }
    }),
    cp: call((from, to, options) => {
      if (isDevice(from) || isDevice(to)) write(to, read(from));
      else fs.copy(from, to, options?.recursive ?? false);
    }),
    mv: call((from, to) => fs.move(from, to)),
    symlink: call((target, path) => fs.makeLink(target, path)),
    link: call(() => {
      throw new FsError("EINVAL", "There are no hard links here. Use ln -s, or cp.");
    }),
    chmod: call((path, mode) => fs.touch(path, { mode })),
    utimes: call((path, _accessed, modified) => fs.touch(path, { mtime: modified.getTime() })),
  };
}

function call<Args extends unknown[], Value>(
  work: (...args: Args) => Value,
): (...args: Args) => Promise<Value> {
  return async (...args) => asNodeWould(() => work(...args));
}

function statOf({ path, kind, mode, size, mtime }: Entry): FsStat {
  const form = {
    isFile: kind === "file",
    isDirectory: kind === "directory",
    isSymbolicLink: kind === "link",
  };
  return { ...form, mode, size, mtime: new Date(mtime), identity: `/${path}` };
}

function encodingOf(option: EncodingOption): BufferEncoding {
  return (typeof option === "string" ? option : option?.encoding) ?? "utf8";
}

function bytesOf(content: FileContent, option: EncodingOption): Uint8Array {
  return typeof content === "string" ? Buffer.from(content, encodingOf(option)) : content;
}
