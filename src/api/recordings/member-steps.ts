import type { TeamEvent } from "../../records/events.ts";
import { readFrame } from "../../records/frames.ts";
import type { Message } from "../../records/messages.ts";
import {
  INTERRUPTED,
  type MemberStep,
  type RecordedHook,
  type RecordedMail,
  type RecordedResult,
  readResult,
  type StepOf,
} from "../../records/recording.ts";
import { NO_USAGE } from "../../records/usage.ts";
import { isJsonObject } from "../../util/json.ts";
import { withoutThinking } from "./transcripts.ts";

const TASK_ID = /\btask_[0-9a-z]+/g;

/** A step, with the place in the team's log at which it took effect. */
export interface Placed<Step> {
  seq: number;
  step: Step;
}

/** A call, with what the recording's other parts need to know of it. */
export interface PlacedCall extends Placed<StepOf<"call">> {
  finished?: TeamEvent<"tool.finished">;
  /** Whether `seq` is that of something that Team did for the call, and not only of its start. */
  has_effect?: boolean;
  /** By the member's clock: from the response that asked for it until all of that response's calls had results. */
  during: [from: number, to: number];
}

/** What is known of the whole job. */
export interface JobFacts {
  /** The seq of the event by which each piece of mail had been sent, and each task made. */
  existsFrom: ReadonlyMap<string, number>;
  /** Calls that ran apart from a query, which are steps of their own. */
  runIds: ReadonlySet<string>;
}

/** A place in the log, and its time. */
export type Moment = Pick<TeamEvent, "seq" | "at">;

/** Whether Team logs such an event in a member's name only as it applies one of that member's operations. */
function isEffect({ type, data }: TeamEvent): boolean {
  if (type === "mail.sent") return data.type === "message";
  return /^(task\.(created|updated|completed|cancelled)|request\.created|subagent\.started)$/.test(type);
}

/**
 * Turns one member's events and messages into steps. The events say when each step took effect, and the
 * messages what it was, since events cut texts short.
 */
export class MemberSteps {
  readonly steps: Placed<MemberStep>[] = [];
  readonly calls = new Map<string, PlacedCall>();
  readonly #member: string;
  readonly #facts: JobFacts;
  /** The job's messages that no turn has claimed yet. */
  readonly #messages: Message[];
  #query = 0;
  #turn = 0;
  /** Where the permit for the next model call was given. */
  #permitSeq = 0;
  /** Where the query began, until it has a step. */
  #beganSeq: number | null = null;
  #isInQuery = false;
  #isPaused = false;
  /** The calls of the latest response that have not started yet. */
  #unstarted: Omit<PlacedCall, "seq">[] = [];
  /** The calls of the latest response that have started. */
  #started: PlacedCall[] = [];
  /** Answers of `query_start` and `stop` hooks, which belong to the next step. */
  #hooks: RecordedHook[] = [];

  constructor(member: string, messages: Message[], facts: JobFacts) {
    this.#member = member;
    this.#messages = [...messages];
    this.#facts = facts;
  }

  get #where(): Pick<MemberStep, "member" | "query" | "turn"> {
    return { member: this.#member, query: this.#query, turn: this.#turn };
  }

  beginQuery({ seq, at }: Moment): void {
    this.cutShort(at);
    this.#query++;
    this.#isInQuery = true;
    // A subagent is never handed a task.
    this.#beganSeq = this.#member.includes("/") ? null : seq;
    this.#permitSeq = seq;
  }

  endQuery({ seq, at }: Moment): void {
    if (!this.#isInQuery) return;
    // Mail that it read for a model call that then failed is not the next query's.
    this.#claimUntil(at);
    this.#stop(seq, "ended");
    this.#isInQuery = false;
    this.#started = [];
  }

  /** Closes a query that is still open, which was abandoned at some time before `at`. */
  cutShort(at: string): void {
    // If a call had not finished, the transcript has a notice of the interruption, which is not the call's result.
    for (const { step, finished } of this.#started.splice(0)) {
      const isRealResult = finished && step.result?.text.startsWith(finished.data.result.slice(0, -1));
      if (!isRealResult) step.result = null;
    }
    const mail = this.#isInQuery ? this.#claimUntil(at).flatMap(mailIn) : [];
    if (mail.length > 0) this.#addTurn(mail, { content: [], stop_reason: INTERRUPTED, usage: NO_USAGE });
    this.#hooks = [];
    this.#isInQuery = false;
  }

  /** Takes an event that was logged in the member's name. */
  take(event: TeamEvent): void {
    const { seq, type, data } = event;
    switch (type) {
      case "query.continued":
        this.#permitSeq = seq;
        this.#started = [];
        if (data.reason === "stop_hook_continuation") this.#stop(seq, "refused");
        if (data.reason === "next_turn" && !this.#isPaused) this.#stop(seq, "mail_waiting");
        return;
      case "model.completed":
        if (data.purpose !== "summary" && data.stop_reason) this.#respond(event, data.stop_reason);
        return;
      case "tool.started":
        if (!this.#facts.runIds.has(data.call_id) && !this.calls.has(data.call_id)) this.#startCall(event);
        return;
      case "tool.finished": {
        const call = this.calls.get(data.call_id);
        if (call) call.finished = event;
        return;
      }
      case "hook.replied":
      case "hook.decided":
      case "hook.failed":
        this.#takeHookEvent(event);
        return;
      default:
        if (isEffect(event)) this.#placeOpenCall(seq);
    }
  }

  #respond(event: TeamEvent<"model.completed">, stop_reason: string): void {
    const before = this.#claimBefore(event.data.message_seq ?? this.#guessPlace(event));
    const mail = before.flatMap(mailIn);
    const response = this.#messages[0]?.role === "assistant" ? this.#messages.shift() : undefined;
    const content = withoutThinking(response?.content ?? []);
    this.#addTurn(mail, { content, stop_reason, usage: event.data.usage });
    this.#isPaused = stop_reason === "pause_turn";
    this.#unstarted = response ? this.#callsIn(response) : [];
  }

  #addTurn(mail: ReturnType<typeof mailIn>, response: StepOf<"turn">["response"]): void {
    this.#turn++;
    // Mail and the board are read some time after the permit was asked for, so what the member saw may be newer.
    const seen = [...mail.map(({ id }) => id), ...(JSON.stringify(response.content).match(TASK_ID) ?? [])];
    const seq = Math.max(this.#permitSeq, ...seen.map((id) => this.#facts.existsFrom.get(id) ?? 0));
    this.#add(seq + 0.5, {
      type: "turn",
      ...this.#where,
      mail: mail.map(({ id: _, ...rest }) => rest),
      response,
    });
  }

  /** Guesses a response's place in the transcript, which release 0.1.0 did not log, from the time of its event. */
  #guessPlace({ at }: TeamEvent): number {
    const next = this.#messages.find((message) => message.role === "assistant" || message.at > at);
    return next?.seq ?? Number.POSITIVE_INFINITY;
  }

  #claimBefore(place: number): Message[] {
    return this.#claimWhile(({ seq }) => seq < place);
  }

  #claimUntil(time: string): Message[] {
    return this.#claimWhile(({ at }) => at < time);
  }

  #claimWhile(isClaimed: (message: Message) => boolean): Message[] {
    const count = this.#messages.findIndex((message) => !isClaimed(message));
    return this.#messages.splice(0, count < 0 ? this.#messages.length : count);
  }

  #callsIn(response: Message): Omit<PlacedCall, "seq">[] {
    const answers = this.#messages[0];
    const during: PlacedCall["during"] = [Date.parse(response.at), Date.parse((answers ?? response).at)];
    return response.content
      .filter((block) => block.type === "tool_use")
      .map(({ id, name, input }) => {
        const call = { id, tool: name, input: isJsonObject(input) ? input : {} };
        return { during, step: { type: "call", ...this.#where, ...call, result: resultFor(id, answers) } };
      });
  }

  /** Matches a `tool.started` event to the next call of the response, since calls start in the order asked for. */
  #startCall({ seq, data }: TeamEvent<"tool.started">): void {
    const asked = this.#unstarted.shift();
    if (!asked) return;
    asked.step.id = data.call_id;
    const call = { ...asked, seq };
    this.calls.set(data.call_id, call);
    this.#started.push(call);
    this.steps.push(call);
  }

  /**
   * Moves the one running call to the place of its effect, since a slow hook or check can put that well after its
   * start.
   */
  #placeOpenCall(seq: number): void {
    const [open, ...others] = this.#started.filter(({ finished }) => !finished);
    if (open && others.length === 0 && !open.has_effect) Object.assign(open, { seq, has_effect: true });
  }

  #takeHookEvent(event: TeamEvent<"hook.replied" | "hook.decided" | "hook.failed">): void {
    const { call_id = this.#started.at(-1)?.step.id ?? "", kind } = event.data;
    const step = kind === "query_start" || kind === "stop" ? undefined : this.calls.get(call_id)?.step;
    if (step) step.hooks ??= [];
    if (!this.#facts.runIds.has(call_id)) noteHook(step?.hooks ?? this.#hooks, event);
  }

  #stop(seq: number, outcome: StepOf<"stop">["outcome"]): void {
    this.#add(seq, { type: "stop", ...this.#where, outcome });
  }

  #add(seq: number, step: MemberStep): void {
    // Team hands no task to a busy member, so a replay must know if others acted between its start and this step.
    if (this.#beganSeq !== null && seq > this.#beganSeq + 1)
      this.steps.push({ seq: this.#beganSeq + 0.5, step: { type: "start", ...this.#where } });
    this.#beganSeq = null;
    if (this.#hooks.length > 0) step.hooks = this.#hooks.splice(0);
    this.steps.push({ seq, step });
  }
}

/** Puts together the events of one hook's answer. A failure is followed by a decision that Kumi made for it. */
export function noteHook(
  hooks: RecordedHook[],
  { type, data }: TeamEvent<"hook.replied" | "hook.decided" | "hook.failed">,
): void {
  const { hook, kind } = data;
  const known = hooks.find((other) => other.hook === hook);
  const answer = known ?? { hook, kind, reply: {} };
  if (!known) hooks.push(answer);
  if (type === "hook.failed") answer.reply = null;
  if (type === "hook.replied") answer.reply &&= { ...answer.reply, context: data.context, input: data.input };
  if (type === "hook.decided")
    answer.reply &&= { ...answer.reply, decision: data.decision, reason: data.reason };
}

/** The mail that a message brought. A restarted context only quotes mail that was read before. */
function mailIn({ content }: Message): (RecordedMail & { id: string })[] {
  const frames = content.flatMap((block) => (block.type === "text" && readFrame(block.text)) || []);
  if (frames[0]?.attributes.kind === "restart") return [];
  return frames
    .filter(({ tag }) => tag === "mail")
    .map(({ attributes: { id = "", from = "", type = "" }, content }) => ({ id, from, type, content }));
}

function resultFor(toolUseId: string, answers: Message | undefined): RecordedResult | null {
  const block = answers?.content.find((it) => it.type === "tool_result" && it.tool_use_id === toolUseId);
  return block ? readResult(block) : null;
}
