import { longerSide } from "../model/media.ts";
import { isMedia } from "../model/request.ts";
import type { Message } from "../records/messages.ts";
import { type HistoryView, isThinking, normalize } from "./history.ts";
import { type Placed, shownBlocks } from "./omissions.ts";
import type { Rejection } from "./query.ts";

/** Decides what to leave out of a history that the API will not take: as little as may help, each time. */

/** Above `images` in one request, the API takes none with a side over `pixels`. */
const MANY_IMAGES = { images: 20, pixels: 2000 } as const;
/** How many images to make room for at once, since each removal loses the prompt cache and the earlier thinking. */
const SPARE_IMAGES = 5;

export interface History {
  messages: readonly Message[];
  view: HistoryView;
}

/** The next thing to leave out: some blocks, or all thinking. Null when only a restart is left to try. */
export function nextRepair(
  history: History,
  { error, paths }: Rejection,
  jobId: string,
): Placed[] | "thinking" | null {
  const { messages, view } = history;
  const shown = shownBlocks(messages, view.omitted);
  const named = paths.flatMap((path) => blockAt(path, history, shown) ?? []);
  const hasThinking = shown.some(({ seq, block }) => isThinking(block) && seq >= view.thinking_from_seq);
  const namedMedia = named.filter(({ block }) => isMedia(block));
  if (namedMedia.length > 0) return namedMedia;
  if (named.length > 0 && hasThinking) return "thinking";
  // The job's own mail is never left out: without it, a member could only pretend to do the job.
  const ownMail = messages.filter((message) => message.role === "user" && message.job_id === jobId);
  const isNeeded = ({ seq, block, position }: Placed): boolean =>
    block.type === "text" &&
    position.split(".").length === 2 &&
    ownMail.some((message) => message.seq === seq);
  if (named.length > 0 && !named.some(isNeeded)) return named;

  // What the API has accepted before is less suspect than what has been added since.
  const added = unanswered(messages);
  const recent = shownBlocks(added, view.omitted);
  const recentMedia = recent.filter(({ block }) => isMedia(block));
  if (recentMedia.length > 0) return recentMedia;
  if (hasThinking && error.code !== "refusal") return "thinking";
  const ofFailedJobs = added.filter((message) => message.job_id !== jobId);
  // A context that does not begin with the first message begins with a summary.
  const summaryPosition = messages[0]?.seq === 1 ? null : `${messages[0]?.seq}.0`;
  const suspects = [
    shownBlocks(ofFailedJobs, view.omitted).filter(({ position }) => position !== summaryPosition),
    recent.filter(({ block }) => block.type === "tool_result"),
    shown.filter(({ block }) => isMedia(block)),
  ];
  return suspects.find((blocks) => blocks.length > 0) ?? null;
}

/** Whether an image or PDF has been added since the last response. */
export function hasNewMedia({ messages, view }: History): boolean {
  return shownBlocks(unanswered(messages), view.omitted).some(({ block }) => isMedia(block));
}

/** The oldest images, if the history has come to hold too many for the API to take its large ones. */
export function surplusImages(history: History): Placed[] {
  if (!hasNewMedia(history)) return [];
  const { messages, view } = history;
  const imagesIn = (some: readonly Message[]): Placed[] =>
    shownBlocks(some, view.omitted).filter(({ block }) => block.type === "image");
  const images = imagesIn(messages);
  if (images.length <= MANY_IMAGES.images) return [];
  const lastLarge = images.findLastIndex(
    ({ block }) => isMedia(block) && longerSide(block) > MANY_IMAGES.pixels,
  );
  const unseen = imagesIn(unanswered(messages)).length;
  const kept = Math.min(MANY_IMAGES.images, Math.max(unseen, MANY_IMAGES.images - SPARE_IMAGES));
  return images.slice(0, Math.min(lastLarge + 1, images.length - kept));
}

/** The messages since the last response. */
function unanswered(messages: readonly Message[]): readonly Message[] {
  return messages.slice(messages.findLastIndex((message) => message.role === "assistant") + 1);
}

/** The stored block that a path such as `messages.3.content.0.content.1` names in the request that was sent. */
function blockAt(path: string, { messages, view }: History, shown: Placed[]): Placed | undefined {
  const [message = -1, index = -1, part] = (path.match(/\d+/g) ?? []).map(Number);
  const outer = normalize(messages, view)[message]?.content[index];
  if (outer?.type !== "tool_result") return shown.find(({ block }) => block === outer);
  const inner = part !== undefined && Array.isArray(outer.content) ? outer.content[part] : undefined;
  if (inner) return shown.find(({ block }) => block === inner);
  // A tool result is copied as it is sent, so it is found by its call.
  return shown.find(({ block }) => "tool_use_id" in block && block.tool_use_id === outer.tool_use_id);
}
