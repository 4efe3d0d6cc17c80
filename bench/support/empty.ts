// A Worker that fits Kumi's bindings and does nothing, to tell Kumi's start-up from the emulator's.
import { DurableObject } from "cloudflare:workers";

export class Team extends DurableObject {}
export class Teammate extends DurableObject {}
export class Workspace extends DurableObject {}

export default { fetch: () => new Response(), queue() {} };
