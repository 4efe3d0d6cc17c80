import type { TeamFileExtension } from "../api/apply/extensions.ts";
import type { QueueConsumers } from "../api/queue.ts";
import type { Route } from "../api/route.ts";
import type { Env } from "../platform/env.ts";
import type { TeamListener } from "../team/channels/listener.ts";
import type { Tool } from "../tools/tool.ts";

/**
 * A way for work to arrive and results to leave. Every field but `name` is optional. Kumi's own channels have
 * this same interface.
 */
export interface Channel extends TeamListener, TeamFileExtension {
  routes?: Route[];
  /** Tools that every member may be offered. */
  tools?: Tool[];
  /** Runs at each tick of the Cron Trigger. */
  onCron?(env: Env, scheduledTime: number): Promise<void>;
  /** Handles the Queue's messages of these types. One that throws is delivered again. */
  consumers?: QueueConsumers;
}
