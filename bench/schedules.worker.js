// Wraps the built Worker, and logs what each cron and queue invocation uses of production's limits.
import worker from "./worker.js";

export * from "./worker.js";

function meteredStatement(statement, used) {
  const run = async () => {
    used.queries++;
    const result = await statement.all();
    used.rows_read += result.meta.rows_read;
    return result;
  };
  return {
    bind: (...values) => meteredStatement(statement.bind(...values), used),
    all: run,
    run,
    first: async () => (await run()).results[0] ?? null,
  };
}

/** Only the bindings that firing uses are here, so that nothing else can go uncounted. */
function meteredEnv(env, used) {
  const objects = (namespace) => ({
    getByName(name) {
      used.object_calls++;
      return namespace.getByName(name);
    },
  });
  const sendBatch = (messages) => {
    used.batches++;
    used.batch_messages = Math.max(used.batch_messages, messages.length);
    used.batch_bytes = Math.max(used.batch_bytes, JSON.stringify(messages).length);
    return env.QUEUE.sendBatch(messages);
  };
  return {
    DB: { prepare: (sql) => meteredStatement(env.DB.prepare(sql), used) },
    QUEUE: { sendBatch },
    TEAM: objects(env.TEAM),
    TEAMMATE: objects(env.TEAMMATE),
  };
}

function metered(handler) {
  return async (event, env) => {
    const used = { queries: 0, rows_read: 0, object_calls: 0, batches: 0, batch_messages: 0, batch_bytes: 0 };
    await worker[handler](event, meteredEnv(env, used));
    console.log(JSON.stringify({ event: "bench.used", handler, time: event.scheduledTime, used }));
  };
}

export default { fetch: worker.fetch, scheduled: metered("scheduled"), queue: metered("queue") };
