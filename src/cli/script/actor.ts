import * as z from "zod";
import { fillObject, fillText } from "../../util/placeholders.ts";
import { clip } from "../../util/text.ts";
import { call, type Part } from "../model/answer.ts";
import type { ToolResult } from "../model/turn.ts";
import type { Scene, Step } from "./format.ts";
import { capture, FILTERS, fits, LABEL, Mail, ScriptStop, savedIn, valuesOf } from "./mail.ts";

const STOPPED = "The script stopped";
/** What a wait takes unless it names a type. Other mail is new work, for a scene of its own. */
const REPLIES = ["message", "notification"];
const QUOTED_CHARACTERS = 600;

const NO_SCENE =
  "This is Kumi's scripted model, not Claude, and its script has no answer to that. To run on Claude, " +
  "put ANTHROPIC_API_KEY=<your key> in a file named .dev.vars, and start Kumi again.";

/** A scene that has begun. */
const Performance = z.object({
  scene: z.number(),
  step: z.number(),
  values: z.record(z.string(), z.string()),
  /** Whether the step's call was made, and its result is still to come. */
  isCalling: z.boolean(),
});
type Performance = z.infer<typeof Performance>;

/** All that a member remembers of one job. It is plain data, so that a summary can carry it. */
export const Progress = z.object({
  job: z.string(),
  /** Innermost last: a scene that begins while another waits is played first. */
  playing: z.array(Performance),
  unread: z.array(Mail),
  /** The ids of mail that was read, so that it starts no scene when Kumi quotes it again after a compaction. */
  seen: z.array(z.string()),
  /** Whether the member owns the job, and has not failed it yet. */
  mayFailJob: z.boolean(),
  /** Why the script stopped, until the member has said so. */
  stopped: z.string().nullable(),
});
export type Progress = z.infer<typeof Progress>;

export function startOf(job: string, ownsJob: boolean): Progress {
  return { job, playing: [], unread: [], seen: [], mayFailJob: ownsJob, stopped: null };
}

/** Plays one member's scenes for one job. The same inputs always give the same answers. */
export class Actor {
  readonly progress: Progress;
  readonly #name: string;
  readonly #scenes: Scene[];

  constructor(name: string, scenes: Scene[], progress: Progress) {
    this.#name = name;
    this.#scenes = scenes;
    this.progress = progress;
  }

  hear(mail: Mail): void {
    const { seen, unread } = this.progress;
    if (mail.type === "note") {
      if (this.#wantsNote(mail)) unread.push(mail);
    } else if (!seen.includes(mail.id)) {
      seen.push(mail.id);
      unread.push(mail);
    }
  }

  /** Takes the result of the call that `answer` last made. */
  learn({ text, is_error }: ToolResult): void {
    const performance = this.progress.playing.find(({ isCalling }) => isCalling);
    const step = performance && this.#stepOf(performance);
    if (!performance || !step) return;
    performance.isCalling = false;
    const outcome = is_error ? "error" : "success";
    const isExpected = ["either", outcome].includes(step.expect ?? "success");
    const captured = capture(step.match, text);
    if (!isExpected || !captured) {
      const surprise = isExpected ? `did not match ${step.match}` : `was an unexpected ${outcome}`;
      this.#stop(performance, `the result of ${step.call} ${surprise}: ${clip(text, QUOTED_CHARACTERS)}`);
      return;
    }
    Object.assign(performance.values, { [step.save ?? "result"]: text }, captured);
    performance.step += 1;
  }

  /** Goes on until a tool must be called, or nothing more can happen without new mail. */
  answer(): Part[] {
    const texts: string[] = [];
    const labelled = (): Part[] => (texts.length > 0 ? [LABEL + texts.join("\n\n")] : []);
    do {
      for (const performance of this.progress.playing.toReversed()) {
        const toolCall = this.progress.stopped === null && this.#play(performance, texts);
        if (toolCall) return [...labelled(), toolCall];
      }
      if (this.progress.stopped !== null) return this.#giveUp(this.progress.stopped);
    } while (this.#beginScene());

    // Mail stays unread while a scene plays, because one of its later steps may wait for it.
    const ignored = this.progress.playing.length === 0 ? this.progress.unread.splice(0) : [];
    const isOwedReply = ignored.some(({ type }) => type !== "notification" && type !== "note");
    if (isOwedReply && texts.length === 0) texts.push(NO_SCENE);
    return labelled();
  }

  #stepOf({ scene, step }: Performance): Step | undefined {
    return this.#scenes[scene]?.steps[step];
  }

  #wantsNote(note: Mail): boolean {
    const filters = this.#scenes.flatMap(({ when, steps }) => [when, ...steps.map((step) => step.wait)]);
    return filters.some((filter) => filter && fits(filter, note));
  }

  #beginScene(): boolean {
    const { playing, unread } = this.progress;
    for (const [position, mail] of unread.entries()) {
      const scene = this.#scenes.findIndex(({ when }) => fits(when, mail));
      const when = this.#scenes[scene]?.when;
      if (!when) continue;
      unread.splice(position, 1);
      playing.push({ scene, step: 0, values: valuesOf(mail, when, "mail"), isCalling: false });
      return true;
    }
    return false;
  }

  /** Adds what the scene says to `texts`, and returns the call that it reaches, if any. */
  #play(performance: Performance, texts: string[]): Part | undefined {
    const start = texts.length;
    try {
      for (let step = this.#stepOf(performance); step; step = this.#stepOf(performance)) {
        if (step.call !== undefined) return this.#call(performance, step.call, step.with ?? {});
        if (step.say !== undefined) texts.push(fillText(step.say, savedIn(performance.values)).trim());
        if (step.wait && !this.#receive(performance, step)) return undefined;
        // What comes before a wait is said only if the member really has to wait.
        if (step.wait) texts.length = start;
        performance.step += 1;
      }
      this.progress.playing = this.progress.playing.filter((other) => other !== performance);
    } catch (error) {
      if (!(error instanceof ScriptStop)) throw error;
      this.#stop(performance, error.message);
    }
    return undefined;
  }

  #call(performance: Performance, tool: string, template: object): Part {
    const input = fillObject({ ...template }, savedIn(performance.values), FILTERS);
    if (tool === "finish" && typeof input.result === "string") input.result = LABEL + input.result;
    performance.isCalling = true;
    return call(tool, input);
  }

  #receive(performance: Performance, { wait = {}, save = "reply" }: Step): boolean {
    const { unread } = this.progress;
    const badNews = unread.find(({ type, content }) => type === "notification" && content.includes(STOPPED));
    if (badNews) throw new ScriptStop(`${badNews.from} reported: ${badNews.content}`);
    const mail = unread.find(
      (it) => fits(wait, it) && (wait.type !== undefined || REPLIES.includes(it.type)),
    );
    if (!mail) return false;
    unread.splice(unread.indexOf(mail), 1);
    Object.assign(performance.values, valuesOf(mail, wait, save));
    return true;
  }

  #stop({ scene, step }: Performance, why: string): void {
    this.progress.stopped = `${STOPPED} at scene ${scene + 1}, step ${step + 1} of ${this.#name}: ${why}`;
    this.progress.playing = [];
    this.progress.unread = [];
  }

  /** The owner fails the job first, so that a broken script never looks like a completed one. */
  #giveUp(why: string): Part[] {
    if (this.progress.mayFailJob) {
      this.progress.mayFailJob = false;
      return [call("finish", { failed: true, result: LABEL + why })];
    }
    this.progress.stopped = null;
    return [LABEL + why];
  }
}
