// Stand-ins for Claude behind the strict Messages API. No test runner is imported, so bench/ can use them.
import { type Answer, call } from "../../src/cli/model/answer.ts";
import type { Responder } from "../../src/cli/model/api.ts";
import { blocksIn, textIn } from "../../src/cli/model/request.ts";
import type { Turn } from "../../src/cli/model/turn.ts";

export { call };

export interface BrainTurn extends Turn {
  /** How many requests this brain saw before this one. */
  index: number;
  /** Whether this request is the one before it with messages appended, so that a cache would hit. */
  extendsPrevious: boolean;
  /** Whether the caller gave up before the brain answered. */
  aborted: boolean;
}

export type Think = (turn: BrainTurn) => Answer | Promise<Answer>;

export interface Brain {
  /** Put this in a member's instructions, or in the prompt of a spawn or a subagent. */
  mark: string;
  turns: BrainTurn[];
  think: Think;
}

export const SUMMARY = {
  task_overview: "The overview from the summary.",
  current_state: "The state from the summary.",
  key_decisions: ["A decision from the summary."],
  next_steps: ["A step from the summary."],
};

const POLL_MS = 5;
const brains = new Map<string, Brain>();
const faults: string[] = [];

export const sleep = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));

export function brain(think: Think = script()): Brain {
  const made = { mark: `brain-${crypto.randomUUID().slice(0, 8)}`, turns: [], think };
  brains.set(made.mark, made);
  return made;
}

/** Gives these answers in order, then "Done.". A request for a summary gets SUMMARY, and uses up no answer. */
export function script(...answers: (Answer | Think)[]): Think {
  return (turn) => {
    if (turn.asksForSummary) return JSON.stringify(SUMMARY);
    const next = answers.shift() ?? "Done.";
    return typeof next === "function" ? next(turn) : next;
  };
}

/** Answers the members that carry no mark. */
export const unmarked = brain();

/** Holds a brain or a service until the test lets it go. It polls: see `awaitHere`. */
export function gate() {
  let isOpen = false;
  const self = {
    /** How many have come to the gate. */
    arrivals: 0,
    open() {
      isOpen = true;
    },
    async wait() {
      self.arrivals += 1;
      while (!isOpen) await sleep(POLL_MS);
    },
    /** A step for `script` that gives `answer` once the gate is open. */
    hold: (answer: Answer) => () => self.wait().then(() => answer),
    reached: (count = 1) => until(() => self.arrivals >= count, "the gate to be reached"),
  };
  return self;
}

/** Polls until `probe` gives something truthy, and returns it. */
export async function until<T>(probe: () => T | Promise<T>, what = String(probe), timeoutMs = 30_000) {
  const deadline = Date.now() + timeoutMs;
  for (let pause = POLL_MS; Date.now() < deadline; pause = Math.min(pause * 1.5, 100)) {
    const value = await probe();
    if (value) return value;
    await sleep(pause);
  }
  throw new Error(`Gave up waiting for ${what}`);
}

/**
 * In workerd, code after an `await` runs in the context that settled the promise, where the caller's
 * streams and storage are out of reach. Polling on the caller's own timer keeps it at home.
 */
export async function awaitHere<T>(work: T | Promise<T>, signal: AbortSignal): Promise<T> {
  if (!(work instanceof Promise)) return work;
  let isSettled = false;
  const settle = () => {
    isSettled = true;
  };
  work.then(settle, settle);
  for (let pause = 0; !isSettled; pause = Math.min(pause + 1, 20)) {
    await sleep(pause);
    signal.throwIfAborted();
  }
  return work;
}

/** Refused requests and failed expectations since the last call. A test that provokes one takes it. */
export function takeFaults(): string[] {
  return faults.splice(0);
}

export function reportFault(fault: string): void {
  faults.push(fault);
}

/** The opening messages come first, because a spawned member's system prompt may hold the team's mark. */
function brainFor({ body, system, heard, asksForSummary }: Turn): Brain {
  const firstReply = body.messages.findIndex((message) => message.role === "assistant");
  const opening = firstReply < 0 ? body.messages : body.messages.slice(0, firstReply);
  const places = [textIn(opening.flatMap((message) => blocksIn(message.content))), system];
  if (asksForSummary) places.push(heard);
  const marks = places.join("\n").match(/brain-[0-9a-f]{8}/g) ?? [];
  return marks.map((mark) => brains.get(mark)).find(Boolean) ?? unmarked;
}

export const brainsResponder: Responder = {
  refused: (fault) => reportFault(`The model refused a request: ${fault}`),
  async answer(seen, signal) {
    const { turns, think } = brainFor(seen);
    const previous = turns.at(-1)?.hashes.at(-1);
    const extendsPrevious = previous === undefined || seen.hashes.includes(previous);
    const turn = { ...seen, index: turns.length, extendsPrevious, aborted: false };
    turns.push(turn);
    try {
      return await awaitHere(think(turn), signal);
    } catch (error) {
      turn.aborted = signal.aborted;
      if (turn.aborted) throw error;
      reportFault(`A brain threw on its turn ${turn.index}: ${error}\nIt had just heard: ${turn.fresh}`);
      return { status: 400, message: "The test's brain threw." };
    }
  },
};
