// What `kumi/worker` exports: `createKumi`, and all that a tool, a hook or a channel is written with.

import { createApp } from "./api/app.ts";
import { containerEgress, containerOf } from "./api/container-egress.ts";
import { consumeBatch } from "./api/queue.ts";
import { resumeRollouts } from "./api/templates/rollout.ts";
import { BUILT_IN_CHANNELS } from "./channels/built-in.ts";
import { Kumi } from "./client/index.ts";
import { type KumiParts, wireParts } from "./parts.ts";
import type { Env } from "./platform/env.ts";
import { newId } from "./records/ids.ts";
import { Team } from "./team/team.ts";
import { Teammate } from "./teammate/teammate.ts";
import { Workspace } from "./workspace/workspace.ts";

export { limitWrites } from "./api/auth.ts";
export { jsonBody, rawBody } from "./api/body.ts";
export { json, noContent, openRoute, teamRoute } from "./api/route.ts";
export { findAddressee, requireSigned, TeamAddress } from "./channels/addressee.ts";
export type { Channel } from "./channels/channel.ts";
export type { KumiParts } from "./parts.ts";
export { secretsEqual } from "./platform/digest.ts";
export type { Env as KumiEnv } from "./platform/env.ts";
export { guardedFetch } from "./platform/guarded-fetch.ts";
export { RetryLater } from "./platform/outbox.ts";
export { Declined, httpFailure, SEND_LIMITS, Undeliverable } from "./platform/sending.ts";
export { endsJob, type TeamEvent } from "./records/events.ts";
export { type Job, JobSpec } from "./records/jobs.ts";
export { Credential, UrlTemplate } from "./records/secrets.ts";
export type { HookEvent, HookReply } from "./records/team-file/hooks.ts";
export { sender, teamAction } from "./team/channels/listener.ts";
export type { TeamPort } from "./team/channels/port.ts";
export type { CodeContext } from "./tools/code/context.ts";
export { type CodeTool, type ToolContext, tool } from "./tools/code/tool.ts";
export type { CodeHook } from "./tools/pipeline/hooks.ts";
export { Refusal } from "./util/errors.ts";
export { parseInput } from "./util/problems.ts";

/** Stands in for a missing ExecutionContext. Background work then runs only for as long as its caller does. */
const NO_EXECUTION = { waitUntil() {}, passThroughOnException() {}, props: {} };

type ObjectClass<Instance> = new (ctx: DurableObjectState, env: Env) => Instance;

export interface KumiWorker<Bindings> {
  /** Export these three classes from your Worker, under these names. */
  Team: ObjectClass<Team>;
  Teammate: ObjectClass<Teammate>;
  Workspace: ObjectClass<Workspace>;
  /** Your Worker's default export. If you write your own, pass `queue` and `scheduled` on to these. */
  handler: {
    fetch: KumiWorker<Bindings>["fetch"];
    queue(batch: MessageBatch, env: Bindings): Promise<void>;
    scheduled(controller: ScheduledController, env: Bindings): Promise<void>;
  };
  /** Serves Kumi's HTTP API. */
  fetch(request: Request, env: Bindings, execution?: ExecutionContext): Promise<Response>;
  /** The typed client, acting for one tenant with the admin's rights. It needs no key and uses no network. */
  client(env: Bindings, tenant: string): Kumi;
}

/** Puts a Worker together from Kumi's core and your parts. It throws at start-up if a part cannot work. */
export function createKumi<Bindings extends object = object>(
  parts: KumiParts<Bindings> = {},
): KumiWorker<Bindings> {
  const channels = [...BUILT_IN_CHANNELS, ...(parts.channels ?? [])];
  // `Bindings` types only the user's own bindings. At run time the same `env` has Kumi's too.
  const wire = wireParts({ ...parts, channels } as KumiParts<object>) as (env: object) => Env;
  const app = createApp(channels.flatMap(({ routes = [] }) => routes));
  const consumers = Object.fromEntries(channels.flatMap(({ consumers = {} }) => Object.entries(consumers)));
  const fetch = async (request: Request, env: object, execution?: ExecutionContext): Promise<Response> => {
    const serve = async (incoming: Request): Promise<Response> =>
      app.fetch(incoming, wire(env), execution ?? NO_EXECUTION);
    // A container's own requests come to this handler too, and may reach only what its team may.
    const container = containerOf(execution);
    return container ? containerEgress(request, wire(env), container, serve) : serve(request);
  };

  return {
    Team: class extends Team {
      constructor(ctx: DurableObjectState, env: Env) {
        super(ctx, wire(env));
      }
    },
    Teammate: class extends Teammate {
      constructor(ctx: DurableObjectState, env: Env) {
        super(ctx, wire(env));
      }
    },
    Workspace: class extends Workspace {
      constructor(ctx: DurableObjectState, env: Env) {
        super(ctx, wire(env));
      }
    },
    fetch,
    handler: {
      fetch,
      queue: (batch, env) => consumeBatch(wire(env), batch, consumers),
      async scheduled({ scheduledTime }, env) {
        const handlers = [resumeRollouts, ...channels.flatMap(({ onCron }) => onCron ?? [])];
        // A failure is thrown only after all have settled, since it would end the invocation and cut the others off.
        const outcomes = await Promise.allSettled(handlers.map(async (run) => run(wire(env), scheduledTime)));
        for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
      },
    },
    client(env, tenant) {
      // An admin token that exists only for this client, so that the deployment needs none.
      const key = newId("local");
      const local = { ...env, ADMIN_TOKEN: key };
      return new Kumi({
        url: "https://kumi.internal",
        key,
        tenant,
        fetch: (url, init) => fetch(new Request(url, init), local),
      });
    },
  };
}
