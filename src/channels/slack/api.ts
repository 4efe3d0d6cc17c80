import * as z from "zod";
import type { Env } from "../../platform/env.ts";
import { guardedFetch } from "../../platform/guarded-fetch.ts";
import { httpFailure, passingFailure, SEND_LIMITS, Undeliverable } from "../../platform/sending.ts";
import type { JsonObject } from "../../util/json.ts";
import { MB } from "../../util/limits.ts";
import { clip } from "../../util/text.ts";
import { HistoryMessage, type SlackFile } from "./events.ts";

const DEFAULT_API_URL = "https://slack.com/api";
const FILE_ORIGINS = ["https://files.slack.com", "https://files.slack-gov.com"];
/** A file is held whole, in memory that the team shares. */
const FILE_BYTES = 10 * MB;
/** How much of a thread is read: its first 1,000 messages. A person is waiting meanwhile. */
const HISTORY = { perPage: 200, pages: 5 };

const TEMPORARY_ERRORS = [
  "ratelimited",
  "rate_limited",
  "internal_error",
  "fatal_error",
  "service_unavailable",
  "request_timeout",
];
const REMEDIES = new Map([
  ["not_in_channel", "Invite the app to the channel."],
  ["channel_not_found", "Use the channel's id, and invite the app to it."],
  ["invalid_auth", "Check slack.bot_token."],
  ["missing_scope", "Give the app the scopes of Kumi's manifest, and install it again."],
]);

const Answer = z.object({
  ok: z.boolean(),
  error: z.string().default("unknown_error"),
  ts: z.string().optional(),
  messages: z.array(HistoryMessage.nullable().catch(null)).default([]),
  response_metadata: z.object({ next_cursor: z.string().optional() }).optional(),
});
type Answer = z.infer<typeof Answer>;

export interface ThreadHistory {
  messages: HistoryMessage[];
  /** The thread has later messages, past the limit of pages. */
  is_cut: boolean;
}

/** Slack said `ok: false`, and would say so again. */
export class SlackRefusal extends Undeliverable {
  readonly code: string;

  constructor(method: string, code: string) {
    super(`Slack answered ${method} with ${clip(code, 100)}. ${REMEDIES.get(code) ?? ""}`.trim());
    this.code = code;
  }
}

/** Slack's Web API, as one app. It never retries: an outbox does that, durably. */
export class SlackApi {
  readonly #env: Env;
  readonly #url: string;
  readonly #authorization: string;

  constructor(env: Env, token: string) {
    this.#env = env;
    this.#url = (env.SLACK_API_URL || DEFAULT_API_URL).replace(/\/+$/, "");
    this.#authorization = `Bearer ${token.trim()}`;
  }

  write(method: string, fields: JsonObject): Promise<Answer> {
    return this.#call(method, "application/json; charset=utf-8", JSON.stringify(fields));
  }

  /** A thread's messages, oldest first, from `oldest` if it is given. Slack always includes the first. */
  async readThread(channel: string, ts: string, oldest: string | null): Promise<ThreadHistory> {
    const messages = new Map<string, HistoryMessage>();
    const form = new URLSearchParams({
      channel,
      ts,
      limit: String(HISTORY.perPage),
      ...(oldest && { oldest }),
    });
    for (let page = 0; page < HISTORY.pages; page++) {
      // Slack's reading methods take no JSON.
      const answer = await this.#call(
        "conversations.replies",
        "application/x-www-form-urlencoded",
        String(form),
      );
      for (const message of answer.messages) if (message) messages.set(message.ts, message);
      const cursor = answer.response_metadata?.next_cursor;
      if (!cursor) return { messages: [...messages.values()], is_cut: false };
      form.set("cursor", cursor);
    }
    return { messages: [...messages.values()], is_cut: true };
  }

  /** Downloads a file, but only from Slack's own hosts: its URL may point anywhere, and the token goes with it. */
  async download({ url, mimetype }: SlackFile): Promise<Uint8Array> {
    const target = URL.parse(url ?? "");
    if (!target || ![...FILE_ORIGINS, new URL(this.#url).origin].includes(target.origin)) {
      throw new Undeliverable("Slack does not host it.");
    }
    const headers = { authorization: this.#authorization };
    const response = await guardedFetch(this.#env, target, { ...SEND_LIMITS, headers, maxBytes: FILE_BYTES });
    const isSignInPage = response.headers.get("content-type")?.includes("html") && !mimetype.includes("html");
    if (response.ok && !isSignInPage) return response.bytes();
    await response.body?.cancel();
    if (response.ok) throw new Undeliverable("The app lacks the files:read scope.");
    throw httpFailure("Slack", response);
  }

  async #call(method: string, contentType: string, body: string): Promise<Answer> {
    // The operator chose this URL, so it may be a private one.
    const response = await guardedFetch({ ALLOW_PRIVATE_URLS: "true" }, `${this.#url}/${method}`, {
      ...SEND_LIMITS,
      method: "POST",
      headers: { authorization: this.#authorization, "content-type": contentType },
      body,
    });
    if (!response.ok) {
      await response.body?.cancel();
      // Slack's own refusals are 200s, so any other status is an outage or a rate limit.
      throw passingFailure(`Slack answered HTTP ${response.status}.`, response);
    }
    const answer = Answer.safeParse(await response.json().catch(() => null)).data;
    if (!answer) throw new Error(`Slack's answer to ${method} could not be read.`);
    if (answer.ok) return answer;
    const refusal = new SlackRefusal(method, answer.error);
    throw TEMPORARY_ERRORS.includes(answer.error) ? passingFailure(refusal.message, response) : refusal;
  }
}
