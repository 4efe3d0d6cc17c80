import type { CompactSummary } from "../../records/messages.ts";
import { INTERRUPTED, type MemberStep, type Recording, type StepOf } from "../../records/recording.ts";
import type { HarnessCall } from "../../records/rpc/harness.ts";
import type { ToolOutput } from "../../records/tools.ts";
import { asOutput, hookAskedBy, hookResponse } from "../evals/harness.ts";
import type { Answer } from "../model/answer.ts";
import { messagesApi } from "../model/api.ts";
import type { Comparison } from "./comparison.ts";
import { Diverged } from "./difference.ts";

/** What a member would have summarised has no bearing on a replay, whose responses are fixed. */
const SUMMARY: CompactSummary = {
  task_overview: "A replay.",
  current_state: "",
  key_decisions: [],
  next_steps: [],
};

/**
 * Stop reasons that bring an empty response to where the recorded one left its member. Nothing is kept of a
 * response whose calls were broken, and an interrupted member only has to wait until it is stopped again.
 */
const WITHOUT_CONTENT: Partial<Record<string, string>> = {
  tool_use: "schema_enforcement_failed",
  [INTERRUPTED]: "end_turn",
};

const SHORTEST_REQUEST = JSON.stringify({
  model: "claude-sonnet-5-6",
  max_tokens: 1,
  stream: true,
  messages: [{ role: "user", content: "Go on." }],
});

const NO_RESPONSE: Answer = { status: 400, message: "The recording has no response to this model call." };

/** The outside world of a replay. It answers the model, tools and hooks from the recording, and refuses all else. */
export class Playback {
  /** The recorded call or run for each live one's id. */
  readonly calls = new Map<string, StepOf<"call" | "run">>();
  /** The step that is being taken. */
  step: MemberStep | undefined;
  /** The turn whose response the next model call gets. Null once that call has been made. */
  response: StepOf<"turn">["response"] | null = null;
  /** A difference that was met inside a step, for whoever awaits that step to throw. */
  divergence: Diverged | undefined;
  readonly #comparison: Comparison;
  readonly #runsCommands: boolean;

  constructor(comparison: Comparison, runsCommands: boolean) {
    this.#comparison = comparison;
    this.#runsCommands = runsCommands;
  }

  /** Which of Kumi's own tools have answers in the recording, and whether a task's check is to be skipped. */
  standsInFor({ steps, has_outside_commands }: Recording): { intercepted: string[]; skips_checks: boolean } {
    const answered = steps.flatMap((step) => ("outside" in step && this.#answers(step) ? [step.tool] : []));
    return { intercepted: [...new Set(answered)], skips_checks: has_outside_commands && !this.#runsCommands };
  }

  answerCall({ call_id, tool, source, destination }: HarnessCall): ToolOutput | null {
    const step = this.calls.get(call_id);
    if (!step?.outside || !this.#answers(step)) {
      const staysInside = source === "native" && tool !== "http_request";
      return staysInside
        ? null
        : { text: `The call of ${tool} was let through, and would have run.`, is_error: true };
    }
    const expected = step.outside.destination;
    if (expected !== undefined && !this.#comparison.matches(expected, destination ?? "")) {
      this.divergence ??= new Diverged(
        step,
        `where its call of ${tool} goes`,
        expected,
        destination ?? "elsewhere",
      );
    }
    return asOutput(this.#comparison.translate(step.outside.output));
  }

  async answerRequest(request: Request): Promise<Response> {
    if (request.headers.has("anthropic-version")) return this.#answerModel(request);
    const asked = hookAskedBy(request);
    if (!asked) return new Response("A replay has no network.", { status: 502 });
    const { hooks } = this.calls.get(asked.id) ?? this.step ?? {};
    return hookResponse(this.#comparison.translate(hooks ?? []), asked.hook);
  }

  #answers({ outside }: StepOf<"call" | "run">): boolean {
    return outside !== undefined && (outside.kind === "service" || !this.#runsCommands);
  }

  #answerModel(request: Request): Promise<Response> {
    // A team's own provider may have no key.
    request.headers.set("authorization", "Bearer replay");
    // Checking a history takes time with its length. A query's last request holds all that its others did.
    const isMidQuery = this.response?.stop_reason === "tool_use";
    return messagesApi(isMidQuery ? new Request(request, { body: SHORTEST_REQUEST }) : request, {
      answer: ({ asksForSummary }) => (asksForSummary ? this.#summary() : this.#takeResponse()),
      refused: (fault) => {
        const about = "its request to the model";
        if (this.step) this.divergence ??= new Diverged(this.step, about, "one that is valid", fault);
      },
    });
  }

  /** A summary that costs nothing, so that a compaction at another point than the recorded one cannot spend the job's budget. */
  #summary(): Answer {
    return { say: JSON.stringify(SUMMARY), thinks: false, usage: { input_tokens: 0, output_tokens: 0 } };
  }

  #takeResponse(): Answer {
    if (!this.response) return NO_RESPONSE;
    const { content, stop_reason, usage } = this.response;
    this.response = null;
    return {
      say: this.#comparison.translate(content),
      stop_reason: content.length === 0 ? (WITHOUT_CONTENT[stop_reason] ?? stop_reason) : stop_reason,
      thinks: false,
      usage: {
        input_tokens: usage.input_tokens,
        output_tokens: usage.output_tokens,
        cache_read_input_tokens: usage.cache_read_tokens,
        cache_creation_input_tokens: usage.cache_write_tokens,
      },
    };
  }
}
