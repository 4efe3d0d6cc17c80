import type { Env } from "../../platform/env.ts";
import { readFrame } from "../../records/frames.ts";
import type { Job } from "../../records/jobs.ts";
import type { Message } from "../../records/messages.ts";
import type { Page, PageQuery } from "../../records/page.ts";
import { RECORDING_LIMITS, type RecordedMember } from "../../records/recording.ts";
import type { JsonObject } from "../../util/json.ts";
import { INPUT_LIMITS, MINUTE } from "../../util/limits.ts";
import { objectHandle } from "../objects.ts";

/** A member hears a moment later than Team that its job has ended, and may write a last message then. */
const LATE_MESSAGES_MS = MINUTE;

/** Every item of a list, read a page at a time. */
export async function* paged<Item>(
  read: (query: PageQuery) => Promise<Page<Item>>,
  { order = "asc", cursor }: Partial<PageQuery> = {},
): AsyncGenerator<Item> {
  for (let next: string | null | undefined = cursor; next !== null; ) {
    const page = await read({ limit: INPUT_LIMITS.pageSize, order, cursor: next });
    yield* page.data;
    next = page.next_cursor;
  }
}

export interface Transcript {
  /** The messages of the job. */
  during: Message[];
  /** What the member's context held when the job first reached it. */
  history: RecordedMember["history"];
}

/** Reads the part of a member's transcript that bears on a job. `pivot` is the seq of one of the job's messages, if known. */
export async function readTranscript(
  env: Env,
  memberId: string,
  job: Job,
  pivot: number | undefined,
): Promise<Transcript> {
  const member = objectHandle(env.TEAMMATE, memberId);
  const messages = (order: PageQuery["order"], from: number | undefined): AsyncGenerator<Message> =>
    paged((query) => member.retrying((it) => it.listMessages(query)), { order, cursor: from?.toString() });
  const during: Message[] = [];
  const endedAt = Date.parse(job.ended_at ?? "");
  if (pivot !== undefined) {
    for await (const message of messages("asc", pivot)) {
      if (Date.parse(message.at) > endedAt + LATE_MESSAGES_MS) break;
      if (message.job_id === job.id) during.push(message);
    }
  }
  const earlier = new EarlierContext();
  for await (const message of messages("desc", pivot === undefined ? undefined : pivot + 1)) {
    if (message.job_id === job.id) during.unshift(message);
    else if (message.at < job.created_at && !earlier.add(message)) break;
  }
  return { during, history: earlier.history };
}

/** A message's blocks without its thinking, whose signature would not hold in a replay. */
export function withoutThinking(content: Message["content"]): (JsonObject & { type: string })[] {
  return content
    .filter(({ type }) => type !== "thinking" && type !== "redacted_thinking")
    .map((block) => ({ ...block }));
}

/** Collects a context from its end backwards, as far as its last restart, or as far as fits. */
class EarlierContext {
  readonly #messages: Message[] = [];
  #characters = 0;

  /** Returns whether there is more to collect. */
  add(message: Message): boolean {
    this.#characters += JSON.stringify(message).length;
    if (this.#characters > RECORDING_LIMITS.historyCharacters) return false;
    this.#messages.push(message);
    const [first] = message.content;
    return first?.type !== "text" || readFrame(first.text)?.attributes.kind !== "restart";
  }

  /**
   * The messages, trimmed so that the Messages API accepts them: no result without its call, and no call without its
   * result.
   */
  get history(): RecordedMember["history"] {
    const messages = this.#messages.toReversed();
    const has = (message: Message, type: string): boolean =>
      message.content.some((block) => block.type === type);
    const start = messages.findIndex((message) => message.role === "user" && !has(message, "tool_result"));
    const end = messages.findLastIndex((message) => !has(message, "tool_use"));
    return messages
      .slice(start < 0 ? messages.length : start, end + 1)
      .map(({ role, content }) => ({ role, content: withoutThinking(content) }))
      .filter(({ content }) => content.length > 0);
  }
}
