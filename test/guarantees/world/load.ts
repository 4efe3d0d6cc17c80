import { createRequire, registerHooks } from "node:module";

const WORKERS_MODULE = `
  export class DurableObject { constructor(ctx, env) { this.ctx = ctx; this.env = env; } }
  export class WorkerEntrypoint extends DurableObject {}
  export class RpcTarget {}`;

registerHooks({
  resolve(specifier, context, next) {
    if (specifier !== "cloudflare:workers") return next(specifier, context);
    return { url: `data:text/javascript,${encodeURIComponent(WORKERS_MODULE)}`, shortCircuit: true };
  },
});

/**
 * Loads a module that imports the Worker, by its path from test/guarantees. Node itself does the loading:
 * a test runner's loader works in real time, which would make a seed's run depend on the machine.
 */
export function load(path: string) {
  return createRequire(new URL("..", import.meta.url))(`./${path}`);
}
