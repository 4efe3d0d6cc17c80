import type { ReplyStatus, StatusPart } from "../../records/chat.ts";
import { endsJob, type TeamEvent } from "../../records/events.ts";
import type { Job } from "../../records/jobs.ts";
import { isQuestionForUser } from "../../records/requests.ts";
import { isBlank } from "../../util/text.ts";

/**
 * Decides what a user is shown of a job's events. The history and the stream are both made by `updateFor`, so they
 * agree, and whatever it does not return cannot reach a user.
 */

/** How far the reply to one message has come. */
export interface Progress {
  status: ReplyStatus;
  /** The questions to the user that are pending. */
  question_ids: string[];
  /** The job's latest reply, so that a result which only repeats it is not shown again. */
  last_reply: string | null;
  /** Why the job failed, in words that give nothing away. */
  failure?: string;
}

const STATUS_TEXT: Record<ReplyStatus, string> = {
  working: "working",
  waiting_for_approval: "waiting for approval",
  waiting_for_answer: "waiting for your answer",
  done: "done",
  failed: "failed",
  cancelled: "cancelled",
};

const OVER_BUDGET = "The team has reached a limit on its work. Try again later.";
const FAILED = "The team could not finish this. Try again.";

type Update = (progress: Progress) => { progress: Progress; text?: string };

/** What an event does to a reply, and the text that it adds. Null for the many events that a user never learns of. */
export function updateFor(event: TeamEvent): Update | null {
  if (endsJob(event)) return (progress) => ending(progress, event.data);
  switch (event.type) {
    case "job.replied": {
      const { text } = event.data;
      return (progress) => ({ progress: { ...progress, last_reply: text }, text });
    }
    case "request.created": {
      const { id, payload } = event.data;
      if (!isQuestionForUser(event.data)) return null;
      const text = String(payload.question);
      return (progress) => ({
        progress: { ...progress, question_ids: [...progress.question_ids, id] },
        text,
      });
    }
    case "job.needs_input":
      return (progress) => {
        const status = progress.question_ids.length > 0 ? "waiting_for_answer" : "waiting_for_approval";
        return { progress: { ...progress, status } };
      };
    case "member.status":
      return event.data.status === "working"
        ? (progress) => ({ progress: { ...progress, status: "working" } })
        : null;
    case "request.approved":
    case "request.rejected":
    case "request.expired":
    case "request.cancelled":
      return (progress) => {
        const question_ids = progress.question_ids.filter((id) => id !== event.data.id);
        return { progress: { ...progress, status: "working", question_ids } };
      };
    // The job goes on, but what follows is the reply to the newer message.
    case "chat.received":
      return () => ({ progress: over("done") });
    default:
      return null;
  }
}

/** Whether nothing more can be added to the reply. */
export function isOver({ status }: Progress): boolean {
  return status === "done" || status === "failed" || status === "cancelled";
}

/** Whether the next move is the user's. A stream ends then, since `useChat` takes no input while one is open. */
export function isUsersTurn(progress: Progress): boolean {
  return isOver(progress) || progress.status === "waiting_for_answer";
}

export function statusPart({ status, question_ids }: Progress): StatusPart {
  return { type: "data-status", id: "status", data: { status, text: STATUS_TEXT[status], question_ids } };
}

/** The reply once its job has ended. The job's own error is never shown, since it names budgets, models and hosts. */
function ending({ last_reply }: Progress, { status, result, error }: Job): ReturnType<Update> {
  const text = result === null || result === last_reply || isBlank(result) ? undefined : result;
  if (status === "cancelled") return { progress: over("cancelled"), text };
  if (status !== "failed") return { progress: over("done"), text };
  return {
    progress: { ...over("failed"), failure: error?.code === "budget_exceeded" ? OVER_BUDGET : FAILED },
    text,
  };
}

function over(status: ReplyStatus): Progress {
  return { status, question_ids: [], last_reply: null };
}
