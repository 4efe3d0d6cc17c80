import type { LiveEvent, TeamEvent } from "../records/events.ts";
import type { Caller } from "./auth.ts";

/**
 * Members are shown the tenant's memories, which a key limited to some teams may not read. These take them out
 * of what such a key is sent. They cannot stop a member from repeating one in its own words.
 */

/** Wherever a member is shown a memory, it is one line that starts with its scope. */
const TENANT_LINE = /^- \[tenant\] [^\n]*/gm;
const WITHHELD = "- [tenant] (withheld from a key that is limited to some teams)";

/** A JSON reply without tenant memories that `caller` may not read. Use it for prompts, transcripts and recordings. */
export function jsonFor(caller: Caller, value: unknown): Response {
  if (caller.teams === null) return Response.json(value);
  const withheld = JSON.stringify(value, (_, item) =>
    typeof item === "string" ? item.replace(TENANT_LINE, WITHHELD) : item,
  );
  return new Response(withheld, { headers: { "content-type": "application/json" } });
}

/** Whether `caller` may see an event. One about a tenant's memory is hidden too, since it names the memory's key. */
export function maySee(caller: Caller, { type, data }: TeamEvent | LiveEvent): boolean {
  return caller.teams === null || !(type.startsWith("memory.") && data.scope === "tenant");
}
