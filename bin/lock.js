import { createHash } from "node:crypto";
import { rmSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const RETRY_MS = 100;

// A lock is a listening socket, because the system frees one when its process dies, even by SIGKILL.
function socketFor(name) {
  const id = `kumi-${createHash("sha256").update(name).digest("hex").slice(0, 24)}`;
  if (process.platform === "linux") return `\0${id}`;
  if (process.platform === "win32") return `\\\\.\\pipe\\${id}`;
  return join(tmpdir(), id);
}

function listen(socket) {
  return new Promise((resolve, reject) => {
    const server = createServer((connection) => connection.destroy()).unref();
    server.once("error", (error) => (error.code === "EADDRINUSE" ? resolve(null) : reject(error)));
    server.listen(socket, () => resolve(() => void server.close()));
  });
}

export function isLocked(name) {
  return new Promise((resolve) => {
    const connection = connect(socketFor(name), () => {
      connection.destroy();
      resolve(true);
    });
    connection.on("error", () => resolve(false));
  });
}

export async function tryLock(name) {
  const socket = socketFor(name);
  const release = await listen(socket);
  if (release || (await isLocked(name))) return release;
  // Where a socket is a file, a dead holder leaves it behind.
  if (socket.startsWith(tmpdir())) rmSync(socket, { force: true });
  return listen(socket);
}

export async function withLock(name, work) {
  let release = await tryLock(name);
  while (!release) {
    await sleep(RETRY_MS);
    release = await tryLock(name);
  }
  try {
    return await work();
  } finally {
    release();
  }
}
