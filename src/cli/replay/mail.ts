import type { UnreadMail } from "../../client/index.ts";
import { SYSTEM } from "../../records/names.ts";
import type { RecordedMail, StepOf } from "../../records/recording.ts";
import type { Comparison } from "./comparison.ts";
import { Diverged } from "./difference.ts";

/** Finds the live mail that stands for recorded mail. */
export class MailMatcher {
  /** The names of whoever decided a request, in the recording and in the replay. They are no difference. */
  readonly deciders = new Set<string>();
  /** Requests and runs whose failure a replay words differently: it rejects a request that expired, for one. */
  readonly rewordedFailures = new Set<string>();
  /** Members whose model call failed. The recording does not have the error, which their reports quote. */
  readonly failed = new Set<string>();
  readonly #comparison: Comparison;

  constructor(comparison: Comparison) {
    this.#comparison = comparison;
  }

  /** The ids of the mail that a turn must read. Throws if some of it has not been sent. */
  idsFor(turn: StepOf<"turn">, unread: UnreadMail[]): string[] {
    const left = [...unread];
    return turn.mail.map((wanted) => {
      const index = left.findIndex((mail) => this.isSame(wanted, mail));
      const [found] = index < 0 ? [] : left.splice(index, 1);
      if (found) return found.id;
      const nearest = left.find(({ from }) => from === wanted.from) ?? left[0];
      const got =
        nearest && (nearest.from === wanted.from ? "" : `mail from ${nearest.from}: `) + nearest.content;
      throw new Diverged(turn, `its mail from ${wanted.from}`, wanted.content, got ?? "no such mail");
    });
  }

  isSame(recorded: RecordedMail, live: UnreadMail): boolean {
    if (recorded.type !== live.type) return false;
    // A replay opens every job through the API, whatever opened the recorded one.
    if (live.type === "job") return true;
    if (this.#comparison.translate(recorded.from) !== live.from) return false;
    const { failed = false, subject_id = "" } = live.notification ?? {};
    if (this.rewordedFailures.has(subject_id) || (failed && this.failed.has(live.from))) return true;
    const plain = (text: string): string => {
      // The recording has mail as the member read it, with the "<" of any of Kumi's own tags escaped.
      const whole = text.replaceAll("&lt;", "<");
      return live.from === SYSTEM ? this.#withoutDeciders(whole) : whole;
    };
    return this.#comparison.matches(plain(recorded.content), plain(live.content), {
      hasCommits: live.from === SYSTEM,
    });
  }

  #withoutDeciders(text: string): string {
    const longestFirst = [...this.deciders].filter(Boolean).sort((a, b) => b.length - a.length);
    return longestFirst.reduce((rest, name) => rest.replaceAll(name, "\u0000"), text);
  }
}
