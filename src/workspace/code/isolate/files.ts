/** `node:fs/promises` for a script's isolate, over the ScriptHost. It is JavaScript, as text. */
export const FILES_SOURCE = `
import { Buffer } from "node:buffer";
import path from "node:path";

const SYNCHRONOUS = "readFile writeFile appendFile exists readdir stat lstat mkdir rm unlink rename copyFile access open";

export function fileModules(host, process, activity) {
  const absolute = (file) => (file instanceof URL ? decodeURIComponent(file.pathname) : path.resolve(process.cwd(), file));
  const encodingOf = (options) => (typeof options === "string" ? options : options?.encoding);
  // A view would cross with all the memory that it shares.
  const bytesOf = (data, options) => new Uint8Array(Buffer.from(data, encodingOf(options)));
  const tests = (kind) => ({
    isFile: () => kind === "file",
    isDirectory: () => kind === "directory",
    isSymbolicLink: () => kind === "link",
  });
  const statsOf = ({ kind, size, mode, mtime }) => ({ size, mode, mtime: new Date(mtime), mtimeMs: mtime, ...tests(kind) });

  async function call(operation, file, rest) {
    const answer = host.file({ operation, path: absolute(file), ...rest });
    const { value, failure } = await activity.during(answer);
    if (failure === undefined) return value;
    throw Object.assign(new Error(failure), { code: failure.match(/^E[A-Z]+(?=:)/)?.[0] });
  }

  const promises = {
    constants: { F_OK: 0, X_OK: 1, W_OK: 2, R_OK: 4 },
    async readFile(file, options) {
      const bytes = Buffer.from(await call("read", file));
      return encodingOf(options) ? bytes.toString(encodingOf(options)) : bytes;
    },
    async writeFile(file, data, options) {
      await call(options?.flag?.startsWith("a") ? "append" : "write", file, { bytes: bytesOf(data, options) });
    },
    appendFile: async (file, data, options) => call("append", file, { bytes: bytesOf(data, options) }),
    async readdir(directory, options) {
      const entries = await call("list", directory, { recursive: options?.recursive });
      if (!options?.withFileTypes) return entries.map(({ name }) => name);
      const parentOf = (name) => path.join(String(directory), path.dirname(name));
      return entries.map(({ name, kind }) => ({ name: path.basename(name), parentPath: parentOf(name), ...tests(kind) }));
    },
    stat: async (file) => statsOf(await call("stat", file)),
    lstat: async (file) => statsOf(await call("lstat", file)),
    access: async (file) => void (await call("stat", file)),
    realpath: async (file) => "/" + (await call("stat", file)).path,
    mkdir: (directory, options) => call("mkdir", directory, { recursive: options?.recursive }),
    async rm(file, options) {
      try {
        await call("remove", file, { recursive: options?.recursive });
      } catch (error) {
        if (!(options?.force && error.code === "ENOENT")) throw error;
      }
    },
    rmdir: (directory) => call("remove", directory),
    unlink: (file) => call("remove", file),
    rename: async (from, to) => call("move", from, { other: absolute(to) }),
    copyFile: async (from, to) => call("copy", from, { other: absolute(to) }),
    cp: async (from, to, options) => call("copy", from, { other: absolute(to), recursive: options?.recursive }),
    symlink: (target, file) => call("symlink", file, { other: String(target) }),
    readlink: (file) => call("readlink", file),
    chmod: (file, mode) => call("chmod", file, { mode }),
  };

  const refuse = (name) => () => {
    throw new Error("fs." + name + " does not exist here, where files are asynchronous. Use node:fs/promises.");
  };
  const names = SYNCHRONOUS.split(" ").flatMap((name) => [name, name + "Sync"]);
  const fs = { ...Object.fromEntries(names.map((name) => [name, refuse(name)])), promises, constants: promises.constants };
  return { fs, "fs/promises": promises };
}
`;
