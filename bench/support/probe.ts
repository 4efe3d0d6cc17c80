// Kumi, with every object's storage and D1 counted. GET /probe gives the counts so far.
import worker, * as objects from "../../src/index.ts";

const counts = { rows_written: 0, rows_read: 0 };
const live = new Map();
let cursors = [];

/** A cursor's counts are final once it has been read, which is by the time that anyone asks. */
function tally() {
  for (const cursor of cursors) {
    counts.rows_written += cursor.rowsWritten;
    counts.rows_read += cursor.rowsRead;
  }
  cursors = [];
}

function countStorage(storage) {
  const { sql } = storage;
  const exec = sql.exec.bind(sql);
  sql.exec = (...query) => {
    if (cursors.length === 0) queueMicrotask(tally);
    cursors.push(exec(...query));
    return cursors.at(-1);
  };
  for (const method of ["setAlarm", "deleteAlarm"]) {
    const original = storage[method].bind(storage);
    storage[method] = (...time) => {
      counts.rows_written++;
      return original(...time);
    };
  }
}

/** Objects write to D1 only in batches. */
function withCountedD1(env) {
  const batch = async (statements) => {
    const results = await env.DB.batch(statements);
    for (const { meta } of results) counts.rows_written += meta.rows_written;
    return results;
  };
  return { ...env, DB: { prepare: (query) => env.DB.prepare(query), batch } };
}

function probed(Base, binding) {
  return class extends Base {
    constructor(ctx, env) {
      countStorage(ctx.storage);
      super(ctx, withCountedD1(env));
      live.set(ctx.id.toString(), binding);
    }

    async inspect() {
      return {
        kind: binding,
        bytes: this.ctx.storage.sql.databaseSize,
        alarm: await this.ctx.storage.getAlarm(),
      };
    }

    restart() {
      this.ctx.abort();
    }
  };
}

export const Team = probed(objects.Team, "TEAM");
export const Teammate = probed(objects.Teammate, "TEAMMATE");
export const Workspace = probed(objects.Workspace, "WORKSPACE");

export default {
  ...worker,
  async fetch(request, env, ctx) {
    const { pathname } = new URL(request.url);
    if (!pathname.startsWith("/probe")) return worker.fetch(request, env, ctx);
    const stubs = [...live].map(([id, binding]) => env[binding].get(env[binding].idFromString(id)));
    if (pathname === "/probe/restart")
      return Response.json(await Promise.allSettled(stubs.map((stub) => stub.restart())).then(() => null));
    return Response.json({ ...counts, objects: await Promise.all(stubs.map((stub) => stub.inspect())) });
  },
};
