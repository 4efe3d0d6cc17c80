import { DurableObject } from "cloudflare:workers";

export class Team extends DurableObject {}
export class Teammate extends DurableObject {}
export { Workspace } from "./workspace/workspace.ts";

export default { fetch: (): Response => new Response("ok") };
