import type { Recording, StepOf } from "../../records/recording.ts";
import type { HarnessCall } from "../../records/rpc/harness.ts";
import { Secrets } from "../../records/secrets.ts";
import type { TeamConfig } from "../../records/team-file/config.ts";
import type { ToolOutput } from "../../records/tools.ts";
import { matchesAnyGlob } from "../../util/globs.ts";
import { canonicalJson, isJsonObject, type JsonObject, parseOrNull } from "../../util/json.ts";
import type { Vars } from "../local/vars.ts";
import { Services } from "../script/services.ts";
import type { Case } from "./case.ts";
import { asOutput, harnessHandler, hookAskedBy, hookResponse, memberSetUp } from "./harness.ts";

const ANTHROPIC_URL = "https://api.anthropic.com";

/** These describe one hop, and `fetch` writes its own. */
const HOP_HEADERS = [
  "host",
  "connection",
  "content-length",
  "content-encoding",
  "accept-encoding",
  "transfer-encoding",
];

/** How `services` and `expect.requests` see the call of a tool that has no URL. */
const TOOL_METHOD = "CALL";

/** The outside world of one run of a case. Only the model is real: all else is answered by the case, or refused. */
export class CaseWorld {
  readonly services: Services;
  /** What the team tried to reach that the case has no answer for. */
  readonly refused = new Set<string>();
  readonly #case: Case;
  readonly #config: TeamConfig;
  readonly #secrets: Secrets;
  readonly #modelUrls: string[];
  readonly #recordedCalls: RecordedCalls;

  constructor(testCase: Case, config: TeamConfig, secrets: Record<string, string>, vars: Vars) {
    this.#case = testCase;
    this.#config = config;
    this.#secrets = new Secrets(new Map(Object.entries(secrets)));
    this.services = new Services(testCase.services);
    this.#recordedCalls = new RecordedCalls(testCase.recording);
    const providers = (config.providers ?? []).map(({ url }) => this.#secrets.resolve(url));
    this.#modelUrls = [vars.ANTHROPIC_BASE_URL ?? ANTHROPIC_URL, ...providers].map(
      (url) => `${(URL.parse(url)?.href ?? url).replace(/\/+$/, "")}/v1/`,
    );
  }

  readonly outside = harnessHandler(
    {
      setUp: async ({ member }) => memberSetUp(this.#case.recording, member),
      awaitCue: async () => null,
      answerCall: async (call) => this.#answerCall(call),
    },
    (request) => this.#answerRequest(request),
  );

  /** A call's output, or null to let the tool run. If it then makes an HTTP request, `#answerRequest` answers that. */
  #answerCall({ tool, input, source, destination = "" }: HarnessCall): ToolOutput | null {
    const speaksHttp = source === "http" || tool === "http_request";
    if (source === "native" && !speaksHttp) return null;
    const [method = "", url = ""] = speaksHttp
      ? this.#resolved(destination).split(" ")
      : [TOOL_METHOD, `tool:${tool}`];
    const service = this.services.find(method, url);
    const recorded = service ? undefined : this.#recordedCalls.take(tool, input)?.outside?.output;
    if (speaksHttp && !recorded) return null;

    this.services.note(method, url, JSON.stringify(input));
    if (!speaksHttp && matchesAnyGlob(this.#case.run_tools, tool)) return null;
    if (recorded) return asOutput(recorded);
    if (service) {
      const { status, body } = service;
      return { text: typeof body === "string" ? body : JSON.stringify(body), is_error: status >= 400 };
    }
    this.refused.add(`${method} ${url}`);
    return { text: `Failed: ${tool} is not available.`, is_error: true };
  }

  /** A model wrote part of a destination, so it may name a secret that is not there. */
  #resolved(destination: string): string {
    try {
      return this.#secrets.resolve(destination);
    } catch {
      return destination;
    }
  }

  async #answerRequest(request: Request): Promise<Response> {
    const { method, url, headers } = request;
    if (headers.has("anthropic-version") && this.#modelUrls.some((base) => url.startsWith(base)))
      return forward(request);
    if (this.services.find(method, url)) return this.services.answer(request);
    const index = hookAskedBy(request)?.hook;
    const recordedIndex =
      index === undefined ? -1 : this.#recordedCalls.indexOfHook(this.#config.hooks[index]);
    if (recordedIndex < 0) {
      this.refused.add(this.#secrets.redact(`${method} ${url}`));
      return this.services.answer(request);
    }
    const body = await request.text();
    this.services.note(method, url, body);
    const event = parseOrNull(body);
    const { tool_name, input } = isJsonObject(event) ? event : {};
    const call = isJsonObject(input) ? this.#recordedCalls.first(String(tool_name), input) : undefined;
    return hookResponse(call?.hooks ?? [], recordedIndex);
  }
}

/** A recording's calls, by tool and input. */
class RecordedCalls {
  readonly #recording: Recording | undefined;
  readonly #calls: Map<string, StepOf<"call" | "run">[]>;
  readonly #timesTaken = new Map<string, number>();

  constructor(recording: Recording | undefined) {
    this.#recording = recording;
    const calls = (recording?.steps ?? []).filter((step) => step.type === "call" || step.type === "run");
    this.#calls = Map.groupBy(calls, ({ tool, input }) => keyOf(tool, input));
  }

  first(tool: string, input: JsonObject): StepOf<"call" | "run"> | undefined {
    return this.#calls.get(keyOf(tool, input))?.[0];
  }

  /** The answers to one call come in their recorded order, and the last is repeated. */
  take(tool: string, input: JsonObject): StepOf<"call" | "run"> | undefined {
    const key = keyOf(tool, input);
    const answered = (this.#calls.get(key) ?? []).filter(({ outside }) => outside);
    const taken = this.#timesTaken.get(key) ?? 0;
    this.#timesTaken.set(key, taken + 1);
    return answered[taken] ?? answered.at(-1);
  }

  /** Where the recorded team had this hook, or -1. */
  indexOfHook(hook: TeamConfig["hooks"][number] | undefined): number {
    const hooks = this.#recording?.team.config.hooks;
    const isSame = (other: unknown): boolean =>
      isJsonObject(other) && other.url === hook?.url && other.event === hook?.event;
    return hook && Array.isArray(hooks) ? hooks.findIndex(isSame) : -1;
  }
}

function keyOf(tool: string, { intent: _, ...input }: JsonObject): string {
  return canonicalJson([tool, input]);
}

function withoutHopHeaders(headers: Headers): [string, string][] {
  return [...headers].filter(([name]) => !HOP_HEADERS.includes(name));
}

async function forward(request: Request): Promise<Response> {
  const { method, url } = request;
  const body = request.body && (await request.arrayBuffer());
  try {
    const answer = await fetch(url, {
      method,
      body,
      headers: withoutHopHeaders(request.headers),
      redirect: "manual",
    });
    return new Response(answer.body, { status: answer.status, headers: withoutHopHeaders(answer.headers) });
  } catch {
    // The loop would retry a passing fault for half an hour, with someone waiting at the terminal.
    const error = {
      type: "not_found_error",
      message: `The model at ${new URL(url).origin} cannot be reached.`,
    };
    return Response.json({ type: "error", error }, { status: 404 });
  }
}
