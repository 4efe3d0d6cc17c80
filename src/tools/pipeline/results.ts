import type { ToolOutput } from "../../records/tools.ts";
import { OUTPUT_LIMITS } from "../../util/limits.ts";
import { byteSize, clip, preview, sliceText } from "../../util/text.ts";
import type { CallOrigin, CallSite } from "./call-site.ts";

/** Tries at storing a long result. If all fail, the model gets only its start. */
const STORE_ATTEMPTS = 3;
/** Room for the note that a result was cut. */
const NOTE_CHARACTERS = 100;
/** Room in a notification for the words around a detached call's result. */
const NOTIFICATION_FRAME_CHARACTERS = 500;

export const OUTCOME_UNKNOWN =
  "The outcome of this call is unknown: Kumi was interrupted while it ran, and has not run it again. It may have taken effect, in whole or in part. Check before you repeat it.";

export const INTERRUPTED: ToolOutput = { text: OUTCOME_UNKNOWN, is_error: true, outcome_unknown: true };

export function failure(text: string): ToolOutput {
  return { text, is_error: true };
}

/** The result of a call that failed, but may have taken effect. It tells the model so, and has the job warned. */
export function inDoubt(text: string): ToolOutput {
  const advice = "Its outcome is unknown: check before you repeat it.";
  return { text: `${text} ${advice}`, is_error: true, outcome_unknown: true };
}

/** Adds what hooks had to say. */
export function withContext<Output extends ToolOutput>(output: Output, context: string[]): Output {
  if (context.length === 0) return output;
  return { ...output, text: [output.text, ...context.map((text) => `From a hook: ${text}`)].join("\n\n") };
}

/** Redacts a result. A long one is stored whole, under the call's id, and shown as its head and tail. */
export async function present<Output extends ToolOutput>(
  site: CallSite,
  call: CallOrigin,
  given: Output,
): Promise<Output> {
  const output = withShowableMedia(given, call);
  const text = withinStoredLimit(site.secrets.redact(output.text));
  const shown = call.detached
    ? OUTPUT_LIMITS.notificationCharacters - NOTIFICATION_FRAME_CHARACTERS
    : (given.shown_characters ?? OUTPUT_LIMITS.shownCharacters);
  if (text.length <= shown) return { ...output, text };
  for (let attempt = 0; attempt < STORE_ATTEMPTS; attempt++) {
    try {
      await site.storeOutput(call.id, text);
      return { ...output, text: preview(text, shown, call.id) };
    } catch {
      // The call has run, and part of its result is worth more than none.
    }
  }
  return {
    ...output,
    text: `${clip(text, shown - NOTE_CHARACTERS)}\n[The rest could not be stored, and is lost.]`,
  };
}

/**
 * Drops images and PDFs from a result that comes as mail, which is text, or that failed, since the API refuses
 * those.
 */
function withShowableMedia<Output extends ToolOutput>(output: Output, { detached }: CallOrigin): Output {
  if (!output.media?.length || !(detached || output.is_error)) return output;
  const cause = detached ? "comes as mail" : "is a failure";
  return {
    ...output,
    media: [],
    text: `${output.text}\n[The attachments cannot be shown, since this result ${cause}.]`,
  };
}

function withinStoredLimit(text: string): string {
  if (text.length <= OUTPUT_LIMITS.storedCharacters) return text;
  return `${sliceText(text, 0, OUTPUT_LIMITS.storedCharacters - NOTE_CHARACTERS)}\n[Cut here: a tool's output is kept up to ${byteSize(OUTPUT_LIMITS.storedCharacters)}.]`;
}
