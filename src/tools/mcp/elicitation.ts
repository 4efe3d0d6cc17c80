import type { ElicitRequestParams, ElicitResult } from "@modelcontextprotocol/client";
import type { Connection } from "../../mcp/exchange.ts";
import { questionFor, readAnswer } from "../../mcp/forms.ts";
import { callPart } from "../../platform/calls.ts";
import { MCP_LIMITS } from "../../records/mcp.ts";
import type { RequestRecord } from "../../records/requests.ts";
import type { ToolOutput } from "../../records/tools.ts";
import { unwrap } from "../../util/errors.ts";
import { clip } from "../../util/text.ts";
import { failure } from "../pipeline/results.ts";
import type { ToolUseContext } from "../tool.ts";
import type { ServerCall } from "./call.ts";

/** How much of a call's input a question shows. */
const INPUT_CHARACTERS = 1000;

/**
 * A server's questions during one call. No connection waits for a person: at the first question without an
 * answer the call is broken off and stored with the question, and the answer starts it again as a runtime task.
 * That run reads the answers from the requests that led to it, so no model carries them, and no other call
 * can use them.
 */
export class Elicitation {
  readonly #context: ToolUseContext;
  readonly #call: ServerCall;
  readonly #interrupt = new AbortController();
  /** The questions that led to this run, the latest first. */
  #answered: Promise<RequestRecord[]> | null = null;
  readonly #used = new Set<string>();
  /** The first question that no request has answered. */
  #unanswered = "";

  constructor(context: ToolUseContext, call: ServerCall) {
    this.#context = context;
    this.#call = call;
  }

  /** Aborts when the call must be broken off. The caller then calls `askPerson`. */
  get signal(): AbortSignal {
    return this.#interrupt.signal;
  }

  readonly answer = async (
    request: ElicitRequestParams,
    redact: Connection["redact"],
  ): Promise<ElicitResult> => {
    const { job, profile } = this.#context;
    if (job.unattended || profile.subagent) return { action: "decline" };
    const question = redact(questionFor(this.#call.server.config.name, request)).toWellFormed();
    const earlier = (await this.#history()).filter(
      ({ id, payload }) => !this.#used.has(id) && String(payload.question).startsWith(`${question}\n\n`),
    );
    let misfit = "";
    for (const { id, answer } of earlier.toReversed()) {
      const reply = readAnswer(request, answer ?? "");
      this.#used.add(id);
      if (typeof reply !== "string") return reply;
      misfit = `The last answer did not fit. ${reply} `;
    }
    this.#unanswered ||= `${question}\n\n${misfit}${this.#consequence()}`;
    this.#interrupt.abort(new Error("Waiting for a person's answer."));
    return { action: "cancel" };
  };

  async askPerson(): Promise<ToolOutput> {
    const { team, intent, member } = this.#context;
    const { name, input, traits } = this.#call;
    const history = await this.#history();
    if (history.length >= MCP_LIMITS.questionsPerCall)
      return failure(`Failed: the call is given up, after ${history.length} questions to a person.`);
    const call = {
      tool: name,
      input,
      intent,
      worktree: member.worktree,
      destination: traits.destination ?? null,
    };
    const resume = { call, follows: history[0]?.id ?? null };
    const asked = await team.operate({ type: "ask_human", question: this.#unanswered, resume });
    return {
      text: `Paused: the server has a question. Do not call again: the answer resumes the call. ${asked}`,
      held: true,
    };
  }

  #consequence(): string {
    const { name, input } = this.#call;
    return `Your answer goes to that server, and runs ${name} again with ${clip(JSON.stringify(input), INPUT_CHARACTERS)}`;
  }

  #history(): Promise<RequestRecord[]> {
    this.#answered ??= callPart("The team", () => this.#readHistory());
    return this.#answered;
  }

  async #readHistory(): Promise<RequestRecord[]> {
    const { env, identity, callId, detached } = this.#context;
    if (!detached) return [];
    const team = env.TEAM.getByName(identity.team_id);
    const history: RequestRecord[] = [];
    let id: unknown = unwrap(await team.readRuntimeTask(callId)).request_id;
    while (typeof id === "string" && history.length < MCP_LIMITS.questionsPerCall) {
      const request: RequestRecord = unwrap(await team.readRequest(id));
      if (request.kind === "question") history.push(request);
      id = request.payload.follows;
    }
    return history;
  }
}
