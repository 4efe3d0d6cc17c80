import * as z from "zod";
import { callPart } from "../../platform/calls.ts";
import { sha256Hex } from "../../platform/digest.ts";
import type { MemberProfile } from "../../records/members.ts";
import {
  Confidence,
  MEMORY_LIMITS,
  type MemoryEntry,
  MemoryKey,
  type MemoryOwner,
  MemoryReason,
  MemoryScope,
  MemoryValue,
  type MemoryWriteCandidate,
  memoryEventData,
  ownerIn,
  ownersFor,
} from "../../records/memory.ts";
import { CHANGES_ONCE, READS } from "../../records/tools.ts";
import { forgetMemoryOnce, saveMemoryOnce } from "../../store/memory.ts";
import { holdCandidate } from "../../store/memory-candidates.ts";
import { searchMemories } from "../../store/memory-search.ts";
import { Refusal } from "../../util/errors.ts";
import { duration, isoTime } from "../../util/text.ts";
import { defineTool, type Tool, type ToolUseContext } from "../tool.ts";
import { refuseCredentials } from "./memory-credentials.ts";

/** Enough to choose from. A better query finds the rest. */
const SEARCH_RESULTS = 15;
const CANDIDATE_ID_CHARACTERS = 24;

const Scope = MemoryScope.exclude(
  ["tenant"],
  "Use member, team or user. Only a person changes tenant memory.",
);

const memorySave = defineTool({
  name: "memory_save",
  description:
    "Remembers one fact for later jobs and other threads: a preference, a decision, a correction, a lesson. An existing key is replaced. Do not save this job's state, what the files say, or any credential.",
  input: z.strictObject({
    key: MemoryKey.describe("A short name, such as package_manager."),
    value: MemoryValue.describe("The fact, written to be understood without this conversation."),
    scope: Scope.describe(
      "member: for you alone. team: for every member. user: about this job's user, and shown only in their jobs.",
    ),
    reason: MemoryReason.describe("How you know it."),
    confidence: Confidence.optional().describe(
      "Default: high. Use low for a guess: a person must then confirm it.",
    ),
  }),
  traits: CHANGES_ONCE,
  private: true,
  async run({ scope, confidence = "high", ...fact }, context) {
    const { env, identity, callId } = context;
    const digest = await sha256Hex(`${identity.team_id}/${callId}`);
    const candidate: MemoryWriteCandidate = {
      id: `candidate_${digest.slice(0, CANDIDATE_ID_CHARACTERS)}`,
      ...fact,
      ...ownerOf(scope, context),
      source: `member:${rememberingAs(context.profile)}`,
      job_id: context.job.id,
      confidence,
      status: "pending",
      created_at: isoTime(Date.now()),
    };
    refuseCredentials(candidate, context.secrets);
    if (confidence === "low") {
      await callPart("D1", () => holdCandidate(env.DB, identity, candidate));
      context.emit("memory.proposed", { ...memoryEventData(candidate), candidate_id: candidate.id });
      return `Held "${fact.key}" for a person to confirm, as your confidence is low. It is not in memory until they do. Go on without waiting.`;
    }
    await callPart("D1", () => saveMemoryOnce(env.DB, identity, candidate, callId));
    context.emit("memory.saved", memoryEventData(candidate));
    return `Saved "${fact.key}" to ${scope} memory.`;
  },
});

const memorySearch = defineTool({
  name: "memory_search",
  description:
    "Searches all memories that you may see; only some are shown unasked. It matches words, not meaning, so use the language that the memory would be in.",
  input: z.strictObject({
    query: z.string().trim().min(1).max(MEMORY_LIMITS.queryCharacters).describe("A few words, or a key."),
  }),
  traits: READS,
  private: true,
  async run({ query }, { env, identity, profile, job }) {
    const owners = ownersFor(rememberingAs(profile), job.user);
    const found = await callPart("D1", () =>
      searchMemories(env.DB, { identity, owners }, query, SEARCH_RESULTS),
    );
    if (found.length === 0) return "Found no memory with those words. Try others, or another language.";
    return [`Found ${found.length}, best first:`, ...found.map(inFull)].join("\n");
  },
});

const memoryForget = defineTool({
  name: "memory_forget",
  description: "Deletes a memory that is wrong or out of date. To correct one, save to its key instead.",
  input: z.strictObject({ key: MemoryKey, scope: Scope }),
  traits: CHANGES_ONCE,
  async run({ key, scope }, context) {
    const address = { key, ...ownerOf(scope, context) };
    const { env, identity, callId } = context;
    if (!(await callPart("D1", () => forgetMemoryOnce(env.DB, identity, address, callId)))) {
      throw new Refusal(
        "not_found",
        `There is no "${key}" in ${scope} memory. Find its key and scope with memory_search.`,
      );
    }
    context.emit("memory.forgotten", memoryEventData(address));
    return `Forgot "${key}" from ${scope} memory.`;
  },
});

export const memoryTools: Tool[] = [memorySave, memorySearch, memoryForget];

/** The member whose memory this one uses. A subagent uses its maker's. */
export function rememberingAs({ name, lineage }: MemberProfile): string {
  return lineage[0] ?? name;
}

/** Whose memory a call may change. */
function ownerOf(scope: MemoryScope, { profile, job }: ToolUseContext): MemoryOwner {
  // A member's memory, like the team's, is shown in every other user's jobs.
  if (job.end_user && scope !== "user")
    throw new Refusal("forbidden", "This job is an end user's, so it can change only user memory.");
  if (scope === "user" && job.user === null) {
    const message =
      "This job has no user, so it has no user memory. Use team or member only if it holds for everyone.";
    throw new Refusal("invalid_request", message);
  }
  return ownerIn(scope, { member: rememberingAs(profile), user: job.user });
}

/** The value is quoted, so that it cannot pass for another entry. */
function inFull({ scope, key, value, source, reason, updated_at }: MemoryEntry): string {
  const age = duration(Date.now() - Date.parse(updated_at));
  const why = reason === "" ? "" : `, because ${JSON.stringify(reason)}`;
  return `- [${scope}] ${key} = ${JSON.stringify(value)} (from ${source}, ${age} ago${why})`;
}
