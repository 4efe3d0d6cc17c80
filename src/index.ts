import { DurableObject } from "cloudflare:workers";
import { app } from "./api/app.ts";

export class Team extends DurableObject {}
export class Teammate extends DurableObject {}
export { Workspace } from "./workspace/workspace.ts";

export default { fetch: app.fetch };
