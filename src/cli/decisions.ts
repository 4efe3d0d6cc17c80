import { createInterface, type Interface } from "node:readline";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import type { Decision, RequestRecord } from "../client/index.ts";
import { valueAt } from "../util/json.ts";
import { spellOutInvisible } from "../util/text.ts";
import { paint, printable, tell } from "./output.ts";

/** A terminal that gives no line for this long has none waiting. It is too short for a person to notice. */
const TYPED_AHEAD_MS = 20;

/** Whoever settles a job's requests. `decide` gives null if nobody is there to answer. */
export interface Decider {
  decide(request: RequestRecord, signal: AbortSignal): Promise<Decision | null>;
  close?(): void;
}

/** The whole of what is asked, never shortened: a person approves exactly this. */
export function describeRequest({ kind, from, payload }: RequestRecord): string {
  if (kind === "question") return printable(`${from} asks: ${payload.question}`);
  const what = kind === "plan_approval" ? `submits a plan:\n${payload.plan}` : describeCall(payload);
  return printable(spellOutInvisible(`${from} ${what}`));
}

function describeCall({
  tool,
  input,
  intent,
  destination,
  worktree,
  pinned,
}: RequestRecord["payload"]): string {
  const why = intent ? ` (${JSON.stringify(intent)})` : "";
  return [
    `wants to call ${tool}${why} with:`,
    JSON.stringify(input, null, 2),
    destination && `Goes to: ${destination}`,
    worktree && `In the worktree: ${worktree}`,
    pinned && describePin(pinned),
  ]
    .filter(Boolean)
    .join("\n");
}

/** What the call was found to do when it was held, such as the ref and commit of a push. */
function describePin(pinned: unknown): string {
  const summary = valueAt(pinned, "summary");
  const text = typeof summary === "string" ? summary : JSON.stringify(pinned, null, 2);
  return `It runs only if it would still do exactly this:\n${text}`;
}

/** Only a plain yes approves, so that "yes, but only half" cannot approve the whole. */
export function readDecision(line: string, isQuestion: boolean): Decision | null {
  const text = line.trim();
  if (isQuestion) return text === "" ? null : { answer: text };
  if (/^y(es)?$/i.test(text)) return { approve: true };
  const no = /^no?\b[\s,:.]*(.*)$/i.exec(text);
  return no && { approve: false, reason: no[1] || undefined };
}

/** Asks one question on stderr. Only a plain yes is true, and null means that nobody was there to answer. */
export async function confirm(question: string): Promise<boolean | null> {
  process.stderr.write(`${question} y or n: `);
  const reader = createInterface({ input: process.stdin, terminal: false });
  const { value: line } = await reader[Symbol.asyncIterator]().next();
  reader.close();
  if (line === undefined || !process.stdin.isTTY) tell(printable(line ?? ""));
  return line === undefined ? null : readDecision(line, false)?.approve === true;
}

/** Asks on stderr, and reads answers from stdin, which may be a pipe. */
export class TerminalDecider implements Decider {
  readonly #lines: string[] = [];
  #reader: Interface | undefined;
  #hasEnded = false;
  #wake = (): void => {};

  async decide(request: RequestRecord, signal: AbortSignal): Promise<Decision | null> {
    const isQuestion = request.kind === "question";
    // Stdin is not read until a request comes, since a shell stops a background job that reads the terminal.
    this.#reader ??= this.#open();
    if (process.stdin.isTTY) await this.#dropTypedAhead(signal);
    tell(`\n${paint("yellow", describeRequest(request))}`);
    for (;;) {
      process.stderr.write(isQuestion ? "Your answer: " : "Approve? y, or n and a reason: ");
      const line = await this.#nextLine(signal);
      if (line === null || !process.stdin.isTTY) tell(printable(line ?? ""));
      if (line === null) return null;
      const decision = readDecision(line, isQuestion);
      if (decision) return decision;
    }
  }

  close(): void {
    this.#reader?.close();
  }

  /** Drops the lines that were typed before a request is shown, so that they cannot approve it. */
  async #dropTypedAhead(signal: AbortSignal): Promise<void> {
    do {
      this.#lines.length = 0;
      await sleep(TYPED_AHEAD_MS);
      // On a busy machine the timer can fire before any input is read. Node reads it before the next turn.
      await nextTurn();
    } while (this.#lines.length > 0 && !signal.aborted);
  }

  async #nextLine(signal: AbortSignal): Promise<string | null> {
    signal.addEventListener("abort", () => this.#wake());
    while (this.#lines.length === 0 && !this.#hasEnded && !signal.aborted) {
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
      });
    }
    return signal.aborted ? null : (this.#lines.shift() ?? null);
  }

  #open(): Interface {
    // A prompt that was read from stdin has used it up, and a reader of an ended stream never closes.
    this.#hasEnded = process.stdin.readableEnded;
    const reader = createInterface({ input: process.stdin, terminal: false });
    reader.on("line", (line) => {
      this.#lines.push(line);
      this.#wake();
    });
    return reader.on("close", () => {
      this.#hasEnded = true;
      this.#wake();
    });
  }
}

/** Gives a sample's decisions, in order. */
export function listedDecider(decisions: Decision[]): Decider {
  const remaining = [...decisions];
  return {
    async decide(request) {
      const decision = remaining.shift() ?? null;
      tell(`${describeRequest(request)}\nThe script's decision: ${JSON.stringify(decision)}`);
      return decision;
    },
  };
}
