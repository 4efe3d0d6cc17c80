import { type Answer, call } from "../../../src/cli/model/answer.ts";
import type { Turn } from "../../../src/cli/model/turn.ts";
import { Ground } from "../../../src/records/tasks.ts";
import { sleep } from "../../support/model-brains.ts";
import { Effects, speakerOf } from "../support/outside.ts";
import type { Random } from "../world/random.ts";

export const ROLES = ["builder", "tester"];
export const LABELS = ["code", "docs"];
const SPAWNED = ["cy", "di"];

export interface Temper {
  /** Steps of their own accord that the members have left between them. Then they only finish what they hold. */
  initiative: number;
  /** Whether they keep to the board, which makes for deep graphs. */
  keepsToBoard: boolean;
  modelError: number;
  slowestMs: number;
}

/** A model that does anything that its tools allow, sensible or not. */
export class RandomMembers {
  readonly effects = new Effects();
  readonly #random: Random;
  readonly #temper: Temper;
  readonly #names: string[];

  constructor(random: Random, names: string[], temper: Temper) {
    this.#random = random;
    this.#names = [...names, ...SPAWNED];
    this.#temper = temper;
  }

  think = async (turn: Turn): Promise<Answer> => {
    await sleep(this.#temper.slowestMs * this.#random.next() ** 3);
    return this.#answer(turn);
  };

  #answer(turn: Turn): Answer {
    const random = this.#random;
    if (random.chance(this.#temper.modelError)) return this.#failure();
    if (turn.asksForSummary) return random.chance(0.8) ? this.effects.summary() : "No summary.";
    if (speakerOf(turn) === "subagent") return random.chance(0.4) ? this.#work() : "Found it.";
    const calls = [...this.#initiatives(turn), ...this.#duties(turn)];
    return calls.length > 0 ? calls : random.pick(["Done.", "Done.", ""]);
  }

  /** A task whose dependencies are drawn from `earlier`. */
  taskFields(earlier: string[]) {
    const random = this.#random;
    const audience = random.weighted([
      [3, { owner: random.pick(this.#names) }],
      [2, { role: random.pick(ROLES) }],
      [3, { labels: random.some(LABELS, 0.7) }],
    ]);
    const check = random.chance(0.1) ? random.pick(["true", "false"]) : undefined;
    return { ...audience, check, dependencies: random.some(earlier.slice(-5), 0.3) };
  }

  #failure(): Answer {
    return this.#random.pick([
      { status: 529 },
      { status: 500 },
      { status: 429, headers: { "retry-after": "3" } },
      { say: ["Half of", this.effects.charge()], interrupt: "cut" },
      { say: "Half of", interrupt: { type: "overloaded_error" } },
      { say: ["Too long", this.effects.charge()], stop_reason: "max_tokens" },
      { say: "Paused.", stop_reason: "pause_turn" },
      { status: 400, message: "prompt is too long" },
      { status: 400, message: "messages.1.content.0: Invalid `signature` in `thinking` block" },
      { say: "No.", stop_reason: "refusal" },
    ]);
  }

  #duties({ mail }: Turn) {
    const random = this.#random;
    const asked = [...mail.matchAll(/(?:giving request_id|You have not answered) (req_\w+)/g)];
    const calls = random
      .some(asked, 0.7)
      .map(([, request_id]) => call("respond", { request_id, approve: random.chance(0.7) }));
    if (mail.includes("call submit_plan")) calls.push(call("submit_plan", { plan: "My plan." }));
    if (/call finish|Call finish/.test(mail) && random.chance(0.7))
      calls.push(call("finish", { output: {} }));
    if (!/You (now|still) hold|you still hold/.test(mail)) return calls;
    const answer = random.weighted([
      [12, [call("task_update", { status: "completed", result: "Built." })]],
      [3, [call("decline", { ground: random.pick(Ground.options), reason: "Not for me." })]],
      [1, [call("task_update", { status: "pending" })]],
      [4, []],
    ]);
    return [...calls, ...answer];
  }

  #initiatives(turn: Turn) {
    const random = this.#random;
    if (this.#temper.initiative <= 0 || random.chance(turn.results.length > 0 ? 0.5 : 0.2)) return [];
    this.#temper.initiative--;
    const tasks = [...new Set(turn.heard.match(/task_[0-9a-z]{20}/g))];
    return Array.from({ length: random.between(1, 4) }, () => {
      const kind = this.#temper.keepsToBoard ? "board" : random.pick(["board", "talk", "talk", "work"]);
      if (kind === "board") return this.#onTheBoard(tasks);
      return kind === "talk" ? this.#talk() : this.#work();
    });
  }

  #onTheBoard(tasks: string[]) {
    const random = this.#random;
    if (tasks.length === 0 || random.chance(0.7)) {
      const key = `key${random.between(0, 1e9)}`;
      const fields = this.taskFields(tasks);
      tasks.push(key);
      return this.effects.task({ key, ...fields });
    }
    const id = random.pick(tasks);
    return random.pick([
      call("task_claim", { id }),
      call("task_update", { id, status: "completed" }),
      call("task_update", { id, status: "cancelled" }),
      call("task_update", { id, owner: random.pick(this.#names) }),
      call("task_update", { id, dependencies: random.some(tasks, 0.3) }),
      call("task_update", { status: "pending", dependencies: [id] }),
    ]);
  }

  #talk() {
    const random = this.#random;
    const member = random.pick(this.#names);
    return random.weighted([
      [10, this.effects.mail(member)],
      [1, this.effects.mail("all")],
      [2, this.effects.spawn(random.pick(this.#names))],
      [2, this.effects.subagent()],
      [2, call("request_shutdown", { member, reason: "Enough." })],
      [2, call("ask_human", { question: "Which one?" })],
      [1, call("compact")],
    ]);
  }

  #work() {
    const { edit, shell, remember, charge, refund } = this.effects;
    return this.#random.pick([edit, remember, shell, () => shell(true), charge, refund])();
  }
}
