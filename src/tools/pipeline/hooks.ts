import type { Hook } from "../../loop/hooks.ts";
import type { Env } from "../../platform/env.ts";
import { ExtensionPoint } from "../../platform/extension-point.ts";
import { guardedFetch } from "../../platform/guarded-fetch.ts";
import type { TeamConfig } from "../../records/team-file/config.ts";
import { type HookConfig, type HookEvent, HookKind, HookReply } from "../../records/team-file/hooks.ts";
import { parseJson } from "../../util/json.ts";
import { INPUT_LIMITS, SECOND } from "../../util/limits.ts";
import { explainIssues } from "../../util/problems.ts";
import { isBlank } from "../../util/text.ts";
import { type CodeContext, callCode } from "../code/context.ts";
import type { ToolUseContext } from "../tool.ts";
import { type CallContext, contextHeaders, mergeHeaders } from "./headers.ts";

type Caller = Pick<ToolUseContext, "env" | "secrets" | "signal">;

export interface SiteHook extends Hook {
  ask(event: HookEvent, call: CallContext): Promise<HookReply>;
}

/** A hook in your own code. Returning nothing means "no objection". */
export type CodeHook<Bindings> = (
  event: HookEvent,
  context: CodeContext<Bindings>,
) => HookReply | undefined | Promise<HookReply | undefined>;

export type CodeHooks<Bindings> = Partial<Record<HookKind, CodeHook<Bindings>>>;

export const codeHooks = new ExtensionPoint<CodeHooks<object>>({});

/** The same as an HTTP hook's default. */
const CODE_HOOK_SECONDS = 10;

/** The team file's hooks, and then the deployment's, so that no team can undo their change to an input. */
export function hooksOf(caller: Caller, config: TeamConfig): SiteHook[] {
  const overHttp = config.hooks.map(
    (hook): SiteHook => ({
      ...hook,
      ask: (event, call) => postHook(caller, hook, event, contextHeaders(call)),
    }),
  );
  const inCode = HookKind.options.flatMap((kind): SiteHook[] => {
    const hook = codeHooks.of(caller.env)[kind];
    if (!hook) return [];
    const ask: SiteHook["ask"] = async (event, call) =>
      parseReply(
        (await callCode(caller, call, CODE_HOOK_SECONDS, (context) =>
          hook(structuredClone(event), context),
        )) ?? {},
      );
    return [{ event: kind, tool: "*", ask }];
  });
  return [...overHttp, ...inCode];
}

/** Whether a team has any hook, or any of one kind. */
export function hasHooks(env: Env, { hooks }: TeamConfig, kind?: HookKind): boolean {
  const kinds = [...hooks.map(({ event }) => event), ...Object.keys(codeHooks.of(env))];
  return kind === undefined ? kinds.length > 0 : kinds.includes(kind);
}

/** Posts an event to a hook. An empty 2xx reply means "no objection"; anything else unexpected throws. */
async function postHook(
  { env, secrets, signal }: Caller,
  hook: HookConfig,
  event: HookEvent,
  context: Record<string, string>,
): Promise<HookReply> {
  const response = await guardedFetch(env, secrets.resolve(hook.url), {
    method: "POST",
    headers: mergeHeaders({ "content-type": "application/json" }, secrets.resolveAll(hook.headers), context),
    body: JSON.stringify(event),
    timeoutMs: hook.timeout_seconds * SECOND,
    maxBytes: INPUT_LIMITS.bodyBytes,
    signal,
  });
  const body = await response.text();
  if (!response.ok) throw new Error(`It answered HTTP ${response.status}.`);
  return isBlank(body) ? {} : parseReply(parseJson(body));
}

function parseReply(value: unknown): HookReply {
  const reply = HookReply.safeParse(value);
  if (!reply.success) throw new Error(`Its reply is not valid. ${explainIssues(reply.error).join(" ")}`);
  return reply.data;
}
