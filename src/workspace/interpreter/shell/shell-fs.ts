import { Buffer } from "node:buffer";
import type { BufferEncoding, FileContent, FsStat, IFileSystem } from "just-bash/browser";
import { nameOf, parentOf, resolvePath } from "../../../util/paths.ts";
import { asBuffer } from "../../bytes.ts";
import { FsError, promised } from "../../fs-error.ts";
import type { Entry } from "../../tree.ts";
import type { Run } from "../executions.ts";
import type { Shortfalls } from "./explanations.ts";

type ByteString = Awaited<ReturnType<Required<IFileSystem>["readFileBytes"]>>;
type EncodingOption = BufferEncoding | { encoding?: BufferEncoding | null } | undefined;

export const PROGRAM_DIRECTORY = "/usr/bin";
const DEVICES = ["/dev/null", "/dev/stdout", "/dev/stderr"];
const SHELLS = ["/bin/sh", "/bin/bash"];

/**
 * The workspace, as just-bash expects a filesystem to be. The devices and the commands' own paths answer
 * when they are named, but are no part of the workspace, and appear in no listing.
 * Commands that are not found, and files that are too large to read, are added to `shortfalls`.
 */
export function shellFs(
  { fs, effort }: Run,
  programs: ReadonlySet<string>,
  shortfalls: Shortfalls,
): IFileSystem {
  const isDevice = (path: string): boolean => DEVICES.includes(path);
  const isProgram = (path: string): boolean =>
    (parentOf(path) === PROGRAM_DIRECTORY && programs.has(nameOf(path))) || SHELLS.includes(path);
  const isVirtual = (path: string): boolean => isDevice(path) || isProgram(path);
  const virtualEntry = (path: string): Entry | null =>
    isVirtual(path) ? { path, kind: "file", hash: "", size: 0, mode: 0o777, mtime: 0 } : null;
  const read = (path: string): Uint8Array => {
    try {
      const bytes = isVirtual(path) ? new Uint8Array() : fs.read(path);
      effort.allowFor(bytes.length);
      return bytes;
    } catch (error) {
      // Most commands would report it as a missing file.
      if (error instanceof FsError && error.errno === "EFBIG") shortfalls.refused.add(error.message);
      throw error;
    }
  };
  const write = (path: string, bytes: Uint8Array): void => {
    // When this write fails, just-bash keeps the file of a `<(…)` in its own memory instead.
    if (path.startsWith("/dev/fd/")) throw new FsError("EINVAL", `${path} is not a file of the workspace.`);
    if (!isDevice(path)) fs.write(path, bytes);
  };

  return {
    resolvePath: (base, path) => `/${resolvePath(base, path)}`,
    getAllPaths: () => fs.entries().map(({ path }) => `/${path}`),
    exists: promised((path) => {
      const exists = isVirtual(path) || fs.exists(path);
      if (!exists && parentOf(path) === PROGRAM_DIRECTORY) shortfalls.missing.add(nameOf(path));
      return exists;
    }),
    stat: promised((path) => statOf(virtualEntry(path) ?? fs.stat(path))),
    lstat: promised((path) => statOf(virtualEntry(path) ?? fs.lstat(path))),
    realpath: promised((path) => (isVirtual(path) ? path : `/${fs.stat(path).path}`)),
    readlink: promised((path) => fs.readLink(path)),
    readdir: promised((path) => fs.list(path).map((entry) => nameOf(entry.path))),
    readdirWithFileTypes: promised((path) =>
      fs.list(path).map((entry) => ({ name: nameOf(entry.path), ...statOf(entry) })),
    ),
    readFileBuffer: promised(read),
    // The package does not export the function that brands such a string.
    readFileBytes: promised((path) => asBuffer(read(path)).toString("latin1") as unknown as ByteString),
    readFile: promised((path, option) => asBuffer(read(path)).toString(encodingOf(option))),
    writeFile: promised((path, content, option) => write(path, bytesOf(content, option))),
    appendFile: promised((path, content, option) => {
      if (!isDevice(path)) fs.append(path, bytesOf(content, option));
    }),
    mkdir: promised((path, options) => fs.makeDirectory(path, options?.recursive ?? false)),
    createExclusive: promised((path, { directory }) => {
      if (directory) fs.makeDirectory(path, !fs.exists(path));
      else fs.create(path, new Uint8Array());
    }),
    rm: promised((path, options) => {
      try {
        fs.remove(path, options?.recursive ?? false);
      } catch (error) {
        if (!(options?.force && error instanceof FsError && error.errno === "ENOENT")) throw error;
      }
    }),
    cp: promised((from, to, options) => {
      if (isDevice(from) || isDevice(to)) write(to, read(from));
      else fs.copy(from, to, options?.recursive ?? false);
    }),
    mv: promised((from, to) => fs.move(from, to)),
    symlink: promised((target, path) => fs.makeLink(target, path)),
    link: promised(() => {
      throw new FsError("EINVAL", "There are no hard links here. Use ln -s, or cp.");
    }),
    chmod: promised((path, mode) => fs.touch(path, { mode })),
    utimes: promised((path, _accessed, modified) => fs.touch(path, { mtime: modified.getTime() })),
  };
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
