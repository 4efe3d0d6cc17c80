import * as z from "zod";
import type { SlackConfig } from "../../records/team-file/slack.ts";
import { matchesAnyGlob } from "../../util/globs.ts";
import { parseJson } from "../../util/json.ts";
import { plainText, visibleText } from "./visible-text.ts";

/** Reads what Slack sends. Whatever fits no schema here is something that Kumi has no use for. */

export const APPROVE_ACTION = "kumi_approve";
export const REJECT_ACTION = "kumi_reject";

/** Every other subtype is an edit, a deletion, a bot's post or a notice. */
const HUMAN_SUBTYPES = ["file_share", "thread_broadcast", "me_message"];

/** These become thread keys and file paths. */
const Id = z.string().regex(/^[\w-]{1,64}$/);
const Timestamp = z.string().regex(/^\d{1,20}(\.\d{1,20})?$/);

export interface SlackFile {
  name: string;
  mimetype: string;
  url: string | null;
}

/** Something that a person wrote in Slack. */
export interface SlackMessage {
  type: "slack_message";
  channel: string;
  ts: string;
  /** Its own `ts`, unless it is a reply. */
  thread_ts: string;
  user: string;
  text: string;
  files: SlackFile[];
  /** What it forwards or previews, which somebody else wrote. */
  quotes: string[];
  /** Whether it mentions the app, or is a DM. */
  is_addressed: boolean;
  bot_user: string | null;
}

/** A click on Approve or Reject. */
export interface SlackClick {
  type: "slack_click";
  channel: string | null;
  thread_ts: string | null;
  user: string;
  request_id: string;
  approve: boolean;
}

const SharedFile = z
  .object({
    name: z.string().nullish(),
    mimetype: z.string().nullish(),
    url_private: z.string().nullish(),
    url_private_download: z.string().nullish(),
  })
  .transform(
    (file): SlackFile => ({
      name: file.name ?? "file",
      mimetype: file.mimetype ?? "",
      url: file.url_private_download ?? file.url_private ?? null,
    }),
  );

/** A forwarded message, a link's preview, or the body of another app's alert. */
const Attachment = z.looseObject({ files: z.array(SharedFile).catch([]) });

const MessageFields = z.object({
  ts: Timestamp,
  user: Id.nullish(),
  bot_id: z.string().nullish(),
  text: z.string().catch(""),
  files: z.array(SharedFile).catch([]),
  blocks: z.array(z.looseObject({ type: z.string() })).catch([]),
  attachments: z.array(Attachment).catch([]),
});

/** What a message shows besides its text: its blocks and attachments as text, and all its files. */
function contentsOf({
  bot_id,
  text,
  files,
  blocks,
  attachments,
}: z.infer<typeof MessageFields>): Pick<SlackMessage, "files" | "quotes"> {
  // Slack sends what a person typed twice: as text, and as a rich_text block.
  const shown = blocks.filter(({ type }) => type !== "rich_text" || bot_id || text === "");
  return {
    files: [...files, ...attachments.flatMap((attachment) => attachment.files)],
    quotes: [shown, ...attachments].map(visibleText).filter((quote) => quote !== ""),
  };
}

/** A message of a thread's history. */
export const HistoryMessage = MessageFields.transform((message) => ({ ...message, ...contentsOf(message) }));
export type HistoryMessage = z.infer<typeof HistoryMessage>;

const Handshake = z.object({ type: z.literal("url_verification"), challenge: z.string() });

const MessageCallback = z.object({
  type: z.literal("event_callback"),
  authorizations: z.array(z.object({ user_id: z.string(), is_bot: z.boolean().default(true) })).catch([]),
  event: MessageFields.extend({
    type: z.enum(["app_mention", "message"]),
    subtype: z.enum(HUMAN_SUBTYPES).nullish(),
    channel: Id,
    channel_type: z.string().nullish(),
    thread_ts: Timestamp.nullish(),
  }),
});

const ButtonCallback = z.object({
  type: z.literal("block_actions"),
  user: z.object({ id: Id }),
  channel: z.object({ id: Id }).nullish(),
  message: z.object({ thread_ts: Timestamp.nullish() }).nullish(),
  actions: z.tuple([z.object({ action_id: z.enum([APPROVE_ACTION, REJECT_ACTION]), value: z.string() })]),
});

const Callback = z.discriminatedUnion("type", [Handshake, MessageCallback, ButtonCallback]);

type SlackRequest = z.infer<typeof Handshake> | SlackMessage | SlackClick;

/** Events come as JSON, and clicks as a form. Null for what the team should not hear. */
export function readSlackRequest(config: SlackConfig, body: string): SlackRequest | null {
  const json = body.trimStart().startsWith("{") ? body : (new URLSearchParams(body).get("payload") ?? "{}");
  const callback = Callback.safeParse(parseJson(json)).data;
  if (callback?.type === "event_callback") return readMessage(config, callback);
  if (callback?.type === "block_actions") return readClick(callback);
  return callback ?? null;
}

function readMessage(
  { channels }: SlackConfig,
  { event, authorizations }: z.infer<typeof MessageCallback>,
): SlackMessage | null {
  const { channel, ts, user } = event;
  const { files, quotes } = contentsOf(event);
  const bot_user = authorizations.find(({ is_bot }) => is_bot)?.user_id ?? null;
  if (!user || user === bot_user || event.bot_id) return null;
  if (channels && !matchesAnyGlob(channels, channel)) return null;
  const mention = `<@${bot_user}>`;
  const is_addressed =
    event.type === "app_mention" || event.channel_type === "im" || event.text.includes(mention);
  const thread_ts = event.thread_ts ?? ts;
  if (!is_addressed && thread_ts === ts) return null;
  const text = plainText(
    event.text.startsWith(mention) ? event.text.slice(mention.length) : event.text,
  ).trim();
  return { type: "slack_message", channel, ts, thread_ts, user, text, files, quotes, is_addressed, bot_user };
}

function readClick({
  user,
  channel,
  message,
  actions: [action],
}: z.infer<typeof ButtonCallback>): SlackClick {
  return {
    type: "slack_click",
    channel: channel?.id ?? null,
    thread_ts: message?.thread_ts ?? null,
    user: user.id,
    request_id: action.value,
    approve: action.action_id === APPROVE_ACTION,
  };
}
