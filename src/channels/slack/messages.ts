import type { Job, JobWarning } from "../../records/jobs.ts";
import { isQuestionForUser, type RequestRecord } from "../../records/requests.ts";
import { isJsonObject, type JsonObject } from "../../util/json.ts";
import { asEscapes, isBlank, oneLine, spellOutInvisible } from "../../util/text.ts";
import { APPROVE_ACTION, REJECT_ACTION } from "./events.ts";
import { escapeText, markdownPieces, splitText } from "./text.ts";

/** What Kumi says in Slack. */

/** A section holds 3,000 characters, with its code fence. */
const SECTION_CHARACTERS = 2900;
/** Keeps a message within the 12,000 characters that Slack is known to take. */
const SECTIONS_PER_MESSAGE = 3;
/** A longer request gets no buttons, since nobody reads that much in a chat, and so nobody should approve it there. */
const MOST_SECTIONS = 36;
const LINE_CHARACTERS = 300;
const WARNING_CHARACTERS = 1000;

/** The fields of chat.postMessage that hold its content. */
export type SlackContent = { markdown_text: string } | { text: string; blocks: JsonObject[] };

export function markdownMessages(markdown: string): SlackContent[] {
  return markdownPieces(markdown).map((markdown_text) => ({ markdown_text }));
}

export function questionText(request: RequestRecord, needsMention: boolean): string {
  const who = isQuestionForUser(request) ? "" : "Only an approver can answer. ";
  const how = needsMention ? "Mention me in your answer, in this thread." : "Answer in this thread.";
  return `**${request.from} asks:** ${request.payload.question}\n\n_${who}${how}_`;
}

/** How a job ended, with its warnings, in Markdown. `result` is null if it has none, or its reader has seen it. */
export function endingText(job: Job, result: string | null): string {
  return [outcomeText(job, result), ...job.warnings.map(warningText)].join("\n\n");
}

/** A warning quotes models and people, so it is shown as code, where nothing is a link or a mention. */
export function warningText({ message }: JobWarning): string {
  return `:warning: \`${oneLine(message, WARNING_CHARACTERS).replaceAll("`", "'")}\``;
}

function outcomeText(job: Job, result: string | null): string {
  const { origin, status, error, output } = job;
  const subject = "name" in origin ? `The job of the ${origin.type} \`${origin.name}\`` : "The job";
  if (status === "failed") {
    // An owner that gives up has its last reply as the error's message.
    const wasSeen = result === null && error?.message === job.result;
    return `${subject} failed (\`${error?.code}\`)${wasSeen ? "." : `: ${error?.message}`}`;
  }
  if (status === "cancelled")
    return `${subject} was cancelled${job.cancelled_by ? ` by ${job.cancelled_by}` : ""}.`;
  if (status === "incomplete") {
    return `${subject} is incomplete: tasks remain that nobody can take.\n\n${result ?? ""}`.trim();
  }
  if (result !== null && !isBlank(result)) return result;
  return output === null
    ? `${subject} ${job.warnings.length > 0 ? "has ended" : "is done"}.`
    : `\`\`\`json\n${exactJson(output)}\n\`\`\``;
}

/**
 * A call or a plan, whole, as one or more messages. The last ends in its buttons while it is pending, and
 * in its verdict after that. `approvers` are the deciders that can be named by a mention.
 */
export function approvalMessages(request: RequestRecord, approvers: string[]): SlackContent[] {
  const text = escapeText(headlineOf(request));
  const sections = detailsOf(request);
  const fits = sections.length <= MOST_SECTIONS;
  const shown = fits
    ? sections
    : [`It is too long to show here. Decide \`${request.id}\` through Kumi's API.`];
  const messages: JsonObject[][] = [];
  for (let start = 0; start < shown.length; start += SECTIONS_PER_MESSAGE) {
    messages.push(shown.slice(start, start + SECTIONS_PER_MESSAGE).map(section));
  }
  messages.at(0)?.unshift(section(text));
  const verdict = request.status === "pending" ? null : verdictOf(request, approvers);
  if (verdict !== null) messages.at(-1)?.push(section(verdict));
  else if (fits) messages.at(-1)?.push(buttons(request.id));
  return messages.map((blocks) => ({ text: verdict ?? text, blocks }));
}

/** A call's destination is left out, since a tool's URL can hold a credential and a whole channel reads this. */
function headlineOf({ kind, from, payload: { tool, intent, worktree } }: RequestRecord): string {
  if (kind === "plan_approval") return `*${from}* asks for approval of this plan:`;
  const why =
    typeof intent === "string" ? `\nIts reason: ${spellOutInvisible(oneLine(intent, LINE_CHARACTERS))}` : "";
  const where = typeof worktree === "string" ? ` in the worktree \`${worktree}\`` : "";
  return `*${from}* asks to run \`${tool}\`${where} with the input below.${why}`;
}

function detailsOf({ kind, payload }: RequestRecord): string[] {
  if (kind === "plan_approval") {
    return splitText(escapeText(spellOutInvisible(String(payload.plan))), SECTION_CHARACTERS).filter(
      (piece) => !isBlank(piece),
    );
  }
  const shown = [exactJson(payload.input), ...pinnedText(payload.pinned)];
  const pieces = shown.flatMap((text) => splitText(escapeText(text), SECTION_CHARACTERS));
  return pieces.map((piece) => `\`\`\`\n${piece}\n\`\`\``);
}

/** What the call was found to do when it was held, such as the commits of a push. */
function pinnedText(pinned: unknown): string[] {
  if (!isJsonObject(pinned)) return [];
  return [typeof pinned.summary === "string" ? withEscapes(pinned.summary) : exactJson(pinned)];
}

function exactJson(value: unknown): string {
  return withEscapes(JSON.stringify(value, null, 2));
}

/** The text, with JSON's escapes for what could end its code block, or is invisible, or reorders text. */
function withEscapes(text: string): string {
  return spellOutInvisible(text).replace(/`{2,}/g, asEscapes);
}

function verdictOf({ status, decided_by, reason }: RequestRecord, approvers: string[]): string {
  if (decided_by === null || status === "cancelled")
    return status === "expired" ? "*Expired* without a decision." : "*Withdrawn.*";
  const who = approvers.includes(decided_by)
    ? `<@${decided_by}>`
    : escapeText(oneLine(decided_by, LINE_CHARACTERS));
  const why = reason ? `: ${escapeText(oneLine(reason, LINE_CHARACTERS))}` : ".";
  return `*${status === "approved" ? "Approved" : "Rejected"}* by ${who}${why}`;
}

/** A section block. `verbatim` stops Slack from turning names and addresses into mentions and links. */
function section(text: string): JsonObject {
  return { type: "section", text: { type: "mrkdwn", text, verbatim: true } };
}

function buttons(value: string): JsonObject {
  const button = (text: string, action_id: string, style: string): JsonObject => ({
    type: "button",
    text: { type: "plain_text", text },
    action_id,
    style,
    value,
  });
  return {
    type: "actions",
    block_id: value,
    elements: [button("Approve", APPROVE_ACTION, "primary"), button("Reject", REJECT_ACTION, "danger")],
  };
}
