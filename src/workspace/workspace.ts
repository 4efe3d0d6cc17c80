import { DurableObject } from "cloudflare:workers";
import type { Env } from "../platform/env.ts";
import type { WorkspaceApi } from "../records/workspace.ts";

export class Workspace extends DurableObject<Env> implements WorkspaceApi {
  async erase(): Promise<void> {
    await this.ctx.storage.deleteAll();
  }
}
