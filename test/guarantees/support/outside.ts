// The model and the shop that a team under test talks to, and what they saw.
import { type Answer, call } from "../../../src/cli/model/answer.ts";
import { messagesApi } from "../../../src/cli/model/api.ts";
import type { Turn } from "../../../src/cli/model/turn.ts";
import { SUMMARY } from "../../support/model-brains.ts";

export const LEDGER = "ledger.txt";
export const LEDGER_END = "END";
export const SHELL_LOG = "shell.txt";

/** Calls whose effects can be counted afterwards, because each carries a stamp that no other has. */
export class Effects {
  readonly #prefix: string;
  #issued = 0;

  constructor(prefix = "") {
    this.#prefix = prefix;
  }

  stamp = () => `stamp-${this.#prefix}${++this.#issued}`;
  summary = () => JSON.stringify({ ...SUMMARY, current_state: this.stamp() });
  mail = (to: string) => call("send_message", { to, content: this.stamp() });
  spawn = (name: string) => call("spawn_teammate", { name, role: "helper", prompt: this.stamp() });
  subagent = () => call("subagent", { prompt: this.stamp() });
  task = (fields = {}) => call("task_create", { title: this.stamp(), ...fields });
  edit = () =>
    call("edit_file", { path: LEDGER, old_text: LEDGER_END, new_text: `${this.stamp()}\n${LEDGER_END}` });
  shell = (background = false) =>
    call("bash", { command: `echo ${this.stamp()} >> ${SHELL_LOG}`, background });
  remember = () =>
    call("memory_save", { key: this.stamp(), value: "A fact.", scope: "team", reason: "Seen." });
  charge = () => call("charge", { order: this.stamp() });
  refund = () => call("refund", { order: this.stamp() });
}

/** The part of a team file that gives it the shop: `charge` is allowed, and `refund` needs a person. */
export function shopAt(url: string) {
  return {
    http_tools: ["charge", "refund"].map((name) => ({ name, url: `${url}/shop/${name}` })),
    permissions: { rules: [{ tool: "charge", behavior: "allow" }] },
  };
}

export function speakerOf(turn: Turn): string {
  return /^You are ([\w-]+),/.exec(turn.system)?.[1] ?? "subagent";
}

export class Outside {
  /** Every order that reached the shop, repeats included. */
  readonly orders: string[] = [];
  readonly refunds: object[] = [];
  readonly faults: string[] = [];
  /** Model calls that were answered, and so billed. */
  billedCalls = 0;
  answerHook = () => Response.json({});
  readonly #think: (turn: Turn) => Answer | Promise<Answer>;
  /** The prefix hashes of each conversation, as far as it has been seen. */
  readonly #conversations = new Map<number, number[]>();

  constructor(think: (turn: Turn) => Answer | Promise<Answer>) {
    this.#think = think;
  }

  handle = async (request: Request): Promise<Response> => {
    if (new URL(request.url).pathname.includes("/shop/")) {
      const input = await request.json();
      this.orders.push(input.order);
      if (request.url.endsWith("/refund")) this.refunds.push(input);
      return Response.json({ ok: true });
    }
    if (request.url.endsWith("/hook")) return this.answerHook();
    return messagesApi(request, {
      refused: (fault) => this.faults.push(`history: the Messages API refused a request: ${fault}`),
      answer: (turn) => this.answer(turn),
    });
  };

  async answer(turn: Turn): Promise<Answer> {
    this.#checkAppendOnly(turn);
    const answer = await this.#think(turn);
    if (!answer.status) this.billedCalls++;
    // A history that was rejected or refused may be repaired, which is the one way in which its past may change.
    if (answer.status === 400 || answer.stop_reason === "refusal") this.#conversations.delete(turn.hashes[1]);
    return answer;
  }

  /**
   * A conversation is known by its prompt and first message, so a compaction begins another. Its last message
   * may still grow, and a request from before a crash may arrive late.
   */
  #checkAppendOnly({ hashes }: Turn): void {
    const settled = hashes.slice(0, -1);
    if (settled.length < 3) return;
    const known = this.#conversations.get(hashes[1]) ?? settled;
    const shared = Math.min(known.length, settled.length) - 1;
    if (known[shared] !== settled[shared]) this.faults.push("history: a request rewrote the past");
    if (settled.length >= known.length) this.#conversations.set(hashes[1], settled);
  }
}
