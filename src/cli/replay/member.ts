import type { UnreadMail } from "../../client/index.ts";
import type { MemberStep, RecordedResult, StepOf } from "../../records/recording.ts";
import type { Cue, Position } from "../../records/rpc/harness.ts";
import type { Comparison } from "./comparison.ts";
import type { Cues } from "./cues.ts";
import { Diverged } from "./difference.ts";
import type { MailMatcher } from "./mail.ts";
import type { Playback } from "./playback.ts";

/** What the members of one replay share. */
export interface Stage {
  cues: Cues;
  playback: Playback;
  comparison: Comparison;
  mail: MailMatcher;
  /** Results that differed, but that a race in the recorded job can account for. */
  races: StepOf<"call">[];
  unreadMail(member: string): Promise<UnreadMail[]>;
}

/** A cue, with a test for whether the step that it allows completes the recorded one. */
interface PlannedCue extends Cue {
  isLast?(after: Position): boolean;
}

/** These tell what others are doing at that very moment, so only their success is compared. */
const MOMENTARY_TOOLS = ["team_status", "runtime_task"];
/** Who saved a memory. In a replay, the harness has saved them all. */
const MEMORY_SOURCE = /\b(?:member|person):[^\s,)]+/g;

/** A member that takes this many steps without reaching the recorded one is going round in circles. */
const MOST_STEPS_BETWEEN = 200;

const WHAT_IT_DOES: Partial<Record<string, string>> = {
  call_model: "it calls the model again",
  run_tools: "it runs tools",
  stop: "it stops",
  close: "it ends its work",
};

/** Whether a call can run before the replay has learnt its id, by which tools and hooks are answered. */
function needsNoAnswer({ outside, hooks, result }: StepOf<"call">): boolean {
  return !outside && !hooks && result !== null;
}

/** Takes one member through its recorded steps. Each method returns once its step has taken effect. */
export class ReplayedMember {
  readonly #name: string;
  readonly #steps: MemberStep[];
  readonly #stage: Stage;
  /** The recorded query that it is in, and the id of the live one. */
  #query = { number: 0, id: "", isOver: true };
  /** The latest turn, with its calls as recorded and as they stand. */
  #turn: StepOf<"turn"> | undefined;
  #recordedCalls: StepOf<"call">[] = [];
  #liveCalls: Position["calls"] = [];
  readonly #compared = new Set<StepOf<"call">>();
  /** The recorded queries that came to an end of their own. Any other was cut short. */
  readonly #endedQueries: Set<number>;
  readonly #callsByTurn: Map<number, StepOf<"call">[]>;

  /** `name` is its live one, and `steps` are all of its own. */
  constructor(name: string, steps: MemberStep[], stage: Stage) {
    this.#name = name;
    this.#steps = steps;
    this.#stage = stage;
    const endings = steps.filter((step) => step.type === "stop" && step.outcome === "ended");
    this.#endedQueries = new Set(endings.map(({ query }) => query));
    this.#callsByTurn = Map.groupBy(
      steps.filter((step) => step.type === "call"),
      ({ turn }) => turn,
    );
  }

  start(step: StepOf<"start">): Promise<void> {
    const cue = { mail: [], flush: false, is_start: true, isLast: () => true };
    return this.#advance(step, "it starts work", async () => cue);
  }

  /** `forCall` is the cue for the turn's call, if that is the very next step. */
  async takeTurn(turn: StepOf<"turn">, flush: boolean, forCall?: Cue): Promise<void> {
    const { playback } = this.#stage;
    const calls = this.#callsByTurn.get(turn.turn) ?? [];
    const for_calls = calls.length === 1 && calls.every(needsNoAnswer) ? forCall : undefined;
    await this.#advance(turn, "it calls the model", async ({ phase }) => {
      playback.response = phase === "call_model" ? turn.response : null;
      if (phase !== "call_model") return this.#isOnTheWay(phase) ? { mail: [], flush } : null;
      return { mail: await this.#mailFor(turn), flush, for_calls, isLast: () => playback.response === null };
    });
    playback.response = null;
    this.#turn = turn;
    this.#recordedCalls = calls;
    this.#pairCalls();
    if (for_calls) this.#compareResults();
  }

  async makeCall(call: StepOf<"call">, flush: boolean): Promise<void> {
    const hasRun = (): boolean => {
      const live = this.#liveCalls[this.#recordedCalls.indexOf(call)];
      return Boolean(live?.result) || live?.status === "deferred";
    };
    // It may have run beside an earlier call.
    if (hasRun()) return;
    // A member that was stopped in the recording is stopped here too, but perhaps a call sooner.
    const wasCutShort = !this.#endedQueries.has(call.query);
    if (wasCutShort && (await this.#awaitCue(call)) === null) return;
    const isLast = ({ is_over }: Position): boolean => hasRun() || (is_over && wasCutShort);
    await this.#advance(call, `it calls ${call.tool}`, async ({ phase }) =>
      phase === "run_tools" ? { mail: [], flush, isLast } : null,
    );
  }

  async stop(stop: StepOf<"stop">, flush: boolean): Promise<void> {
    const { outcome } = stop;
    const expected = {
      mail_waiting: "it goes on to read mail",
      refused: "its ending is refused",
      ended: "it ends its work",
    };
    const isLast = ({ phase, is_over }: Position): boolean =>
      outcome === "ended" ? is_over : phase === "call_model";
    await this.#advance(stop, expected[outcome], async ({ phase }) => {
      if (this.#isOnTheWay(phase)) return { mail: [], flush };
      if (phase === "stop" && outcome === "mail_waiting")
        return { mail: await this.#anyMail(stop), flush: true, isLast };
      if (phase === "stop" || phase === "close") return { mail: [], flush, isLast };
      if (phase !== "call_model" || outcome !== "ended" || this.#hadStopped(stop)) return null;
      // The recorded query ended at a model call that has no response: it failed, or a hook blocked it.
      if (!stop.hooks?.some(({ kind }) => kind === "query_start")) this.#stage.mail.failed.add(this.#name);
      return { mail: await this.#mailThatNoTurnRead(stop), flush, isLast };
    });
  }

  /** Gives the member cues until one `isLast`. If `cueFor` has none for its position, it has left the recording. */
  async #advance(
    step: MemberStep,
    expected: string,
    cueFor: (position: Position) => Promise<PlannedCue | null>,
  ): Promise<void> {
    const { cues, playback } = this.#stage;
    playback.step = step;
    for (let taken = 0; taken < MOST_STEPS_BETWEEN; taken++) {
      const position = await this.#awaitCue(step);
      const cue = position && (await cueFor(position));
      if (!position || !cue) {
        const got = position
          ? (WHAT_IT_DOES[position.phase ?? ""] ?? "something else")
          : "its work has ended";
        throw new Diverged(step, "what it does next", expected, got);
      }
      const { isLast: isLastAfter, ...given } = cue;
      const after = await cues.step(position, given);
      if (playback.divergence) throw playback.divergence;
      this.#liveCalls = after.calls;
      if (position.phase === "run_tools") this.#compareResults();
      const isLast = isLastAfter?.(after) ?? false;
      // A query that was abandoned before its first step is not the recorded one, which is still to come.
      if (isLast || !after.is_over || this.#query.id === after.query_id) {
        this.#query = { number: step.query, id: after.query_id, isOver: after.is_over };
      }
      if (isLast) return;
    }
    throw new Diverged(step, "what it does next", expected, "it keeps doing something else");
  }

  /** Null if the query that the step belongs to is over. */
  async #awaitCue(step: MemberStep): Promise<Position | null> {
    const { cues } = this.#stage;
    const { number, id, isOver } = this.#query;
    if (step.query !== number) {
      // Only mail starts a query, so without any there is nothing to wait for.
      await (step.type === "turn" ? this.#mailFor(step) : this.#anyMail(step));
      return cues.awaitPosition(this.#name, ({ query_id, phase }) => query_id !== id && phase !== null);
    }
    if (isOver) return null;
    const position = await cues.awaitPosition(this.#name, (it) => it.phase !== null || it.is_over);
    this.#query.isOver = position.is_over || position.query_id !== id;
    return this.#query.isOver ? null : position;
  }

  /** Whether a step in this phase is none of the recorded ones: a compaction, or collecting subagents' reports. */
  #isOnTheWay(phase: string | null): boolean {
    if (phase === "run_tools") return this.#liveCalls.every(({ status }) => status !== "queued");
    return phase === "compact" || phase === "repair";
  }

  /** Whether the query's last response was an ending, so that no further model call was needed. */
  #hadStopped(stop: StepOf<"stop">): boolean {
    const before = this.#steps.slice(0, this.#steps.indexOf(stop)).findLast(({ type }) => type !== "run");
    return (
      before === this.#turn && before?.query === stop.query && this.#turn?.response.stop_reason === "end_turn"
    );
  }

  get #isSubagent(): boolean {
    return this.#name.includes("/");
  }

  /** The ids of the mail that a turn must read. Null, for all of it, for a subagent, whose only mail is its prompt. */
  async #mailFor(turn: StepOf<"turn">): Promise<string[] | null> {
    if (this.#isSubagent) return null;
    return turn.mail.length === 0
      ? []
      : this.#stage.mail.idsFor(turn, await this.#stage.unreadMail(this.#name));
  }

  async #anyMail(step: MemberStep): Promise<string[] | null> {
    if (this.#isSubagent) return null;
    const [first] = await this.#stage.unreadMail(this.#name);
    if (!first) throw new Diverged(step, "its mail", "some is waiting", "none");
    return [first.id];
  }

  async #mailThatNoTurnRead(stop: StepOf<"stop">): Promise<string[] | null> {
    if (this.#isSubagent) return null;
    const later = this.#steps
      .slice(this.#steps.indexOf(stop))
      .flatMap((step) => (step.type === "turn" ? step.mail : []));
    const unread = await this.#stage.unreadMail(this.#name);
    const readLater = unread.findIndex((mail) =>
      later.some((recorded) => this.#stage.mail.isSame(recorded, mail)),
    );
    return unread.slice(0, readLater < 0 ? undefined : readLater).map(({ id }) => id);
  }

  #pairCalls(): void {
    for (const [index, { id }] of this.#liveCalls.entries()) {
      const recorded = this.#recordedCalls[index];
      if (!recorded) continue;
      this.#stage.comparison.pair(recorded.id, id);
      this.#stage.playback.calls.set(id, recorded);
    }
  }

  #compareResults(): void {
    for (const [index, call] of this.#recordedCalls.entries()) {
      const live = this.#liveCalls[index]?.result;
      if (!live || !call.result || this.#compared.has(call)) continue;
      this.#compared.add(call);
      if (this.#isSameResult(call, call.result, live)) continue;
      if (!call.raced) throw new Diverged(call, `the result of ${call.tool}`, call.result.text, live.text);
      this.#stage.races.push(call);
    }
  }

  #isSameResult(
    { tool, input, hooks = [] }: StepOf<"call">,
    recorded: RecordedResult,
    live: RecordedResult,
  ): boolean {
    if (recorded.is_error !== live.is_error) return false;
    // The recording does not have the words in which a hook, or a subagent's model call, failed.
    const quotesFailure = hooks.some(({ reply }) => reply === null) || (tool === "subagent" && live.is_error);
    if (quotesFailure || MOMENTARY_TOOLS.includes(tool)) return true;
    const plain = ({ text }: RecordedResult): string =>
      tool === "memory_search" ? text.replace(MEMORY_SOURCE, "") : text;
    const hasCommits = tool === "worktree_close" || /\bgit\b/.test(String(input.command));
    return this.#stage.comparison.matches(plain(recorded), plain(live), { hasCommits });
  }
}
