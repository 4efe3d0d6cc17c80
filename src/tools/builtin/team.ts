import * as z from "zod";
import { BoundedText, MemberName, MessageText, Name } from "../../records/ids.ts";
import { Role } from "../../records/members.ts";
import { LEAD } from "../../records/names.ts";
import { CHANGES_ONCE, READS, TALKS } from "../../records/tools.ts";
import { Refusal } from "../../util/errors.ts";
import { type JsonObject, parseOrNull } from "../../util/json.ts";
import { mismatches } from "../../util/json-schema.ts";
import { INPUT_LIMITS } from "../../util/limits.ts";
import { byteLength, byteSize } from "../../util/text.ts";
import { defineTool, type Tool, teammatesOnly } from "../tool.ts";

const spawnTeammate = defineTool({
  name: "spawn_teammate",
  description:
    "Adds a teammate, or revives one that was shut down. It works in parallel with you, reports by mail, and keeps its history for later jobs. For an active member, use send_message.",
  input: z.strictObject({
    name: MemberName,
    role: Role.describe("A few words, such as test-writer."),
    prompt: MessageText.describe("Its first work."),
  }),
  traits: CHANGES_ONCE,
  offered: ({ profile }) => profile.name === LEAD,
  run: (input, { team }) => team.operate({ type: "spawn", ...input }),
});

const sendMessage = defineTool({
  name: "send_message",
  description:
    "Mails a teammate, which wakes it. Any answer comes later, as mail. Not for your final report, which your closing text delivers.",
  input: z.strictObject({
    to: Name.describe('A member\'s name, or "all", which wakes every member and is costly.'),
    content: MessageText,
  }),
  traits: TALKS,
  essential: true,
  offered: teammatesOnly,
  run: ({ to, content }, { team, secrets }) =>
    team.operate({ type: "send", to, content: secrets.redact(content) }),
});

const teamStatus = defineTool({
  name: "team_status",
  description:
    "Shows what each member is doing, and what this job is waiting for. Not for polling: news wakes you.",
  input: z.strictObject({}),
  traits: READS,
  essential: true,
  offered: teammatesOnly,
  run: (_, { team }) => team.operate({ type: "team_status" }),
});

const finish = defineTool({
  name: "finish",
  description:
    "Sets the outcome of a job that you own. Needed only if it asks for structured output, or cannot be done. The job ends once it has no work left, and a later call replaces this one.",
  input: z.strictObject({
    result: BoundedText.optional().describe("The answer in words. Default: your last reply."),
    output: z.unknown().optional().describe("The answer as JSON that fits the job's schema."),
    failed: z.boolean().optional().describe("True if it cannot be done. Say why in result."),
  }),
  traits: TALKS,
  essential: true,
  offered: teammatesOnly,
  run({ result = null, output: given, failed = false }, { job, profile, team }) {
    if (byteLength(JSON.stringify(given ?? null)) > INPUT_LIMITS.messageBytes) {
      throw new Refusal(
        "too_large",
        `The output is over ${byteSize(INPUT_LIMITS.messageBytes)}. Put it in a file, and give the path.`,
      );
    }
    const schema = !failed && job.owner === profile.name ? job.output_schema : null;
    const output = schema ? checkedOutput(schema, given) : (given ?? null);
    return team.operate({ type: "finish", result, output, failed });
  },
});

/** The output, if it fits the schema. Models often send an untyped parameter as JSON text, so that is parsed. */
function checkedOutput(schema: JsonObject, output: unknown): unknown {
  const faults = output === undefined ? ["output is missing."] : mismatches(schema, output);
  if (faults.length === 0) return output;
  const parsed = typeof output === "string" ? parseOrNull(output) : null;
  if (parsed !== null && mismatches(schema, parsed).length === 0) return parsed;
  throw new Refusal(
    "invalid_request",
    `The output does not fit the job's schema. ${faults.join(" ")} Call finish again.`,
  );
}

export const teamTools: Tool[] = [spawnTeammate, sendMessage, teamStatus, finish];
