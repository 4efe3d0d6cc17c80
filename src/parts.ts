import { teamFileParts, withSettings } from "./api/apply/extensions.ts";
import { CORE_CONSUMERS } from "./api/queue.ts";
import type { Channel } from "./channels/channel.ts";
import { type Env, withLocationHint } from "./platform/env.ts";
import { TeamConfig, ToolName } from "./records/team-file/config.ts";
import { HookKind } from "./records/team-file/hooks.ts";
import { teamListeners } from "./team/channels/listener.ts";
import { type CodeTool, codeTools, toPipelineTool } from "./tools/code/tool.ts";
import { channelTools, NATIVE_TOOLS, reservedNames } from "./tools/list.ts";
import { type CodeHooks, codeHooks } from "./tools/pipeline/hooks.ts";

/** What a Worker adds to Kumi. `Bindings` is the type of that Worker's `env`. */
export interface KumiParts<Bindings> {
  /** By name. A team gets one by listing it in `code_tools`. */
  tools?: Record<string, CodeTool<Bindings>>;
  /** They run for every team, after the team file's own. */
  hooks?: CodeHooks<Bindings>;
  channels?: Channel[];
}

/** Checks the parts against each other, and returns a function that hands them to the core on an `env`. */
export function wireParts({ tools = {}, hooks = {}, channels = [] }: KumiParts<object>): (env: Env) => Env {
  const each = <T>(pick: (channel: Channel) => T[] | undefined): T[] =>
    channels.flatMap((channel) => pick(channel) ?? []);
  const fromChannels = each((channel) => channel.tools);
  const settings = each((channel) => Object.entries(channel.settings ?? {}));

  for (const name of Object.keys(tools)) {
    const fault = ToolName.safeParse(name).error?.issues[0]?.message;
    if (fault) throw new Error(`A tool cannot be named ${JSON.stringify(name)}. ${fault}`);
  }
  for (const name of Object.keys(hooks)) {
    if (!HookKind.safeParse(name).success)
      throw new Error(`No hook is named ${name}. Use ${HookKind.options.join(", ")}.`);
  }
  requireDistinct("tool", [...reservedNames([...NATIVE_TOOLS, ...fromChannels]), ...Object.keys(tools)]);
  requireDistinct(
    "channel",
    channels.map(({ name }) => name),
  );
  requireDistinct("team-file key", [...Object.keys(TeamConfig.shape), ...settings.map(([key]) => key)]);
  requireDistinct(
    "action",
    each((channel) => channel.actions?.map(({ type }) => type)),
  );
  requireDistinct("sender", ["cleanup", ...each((channel) => channel.senders?.map(({ type }) => type))]);
  requireDistinct("consumer", [
    ...Object.keys(CORE_CONSUMERS),
    ...each((channel) => Object.keys(channel.consumers ?? {})),
  ]);

  const provided = {
    ...codeTools.provide(
      new Map(Object.entries(tools).map(([name, tool]) => [name, toPipelineTool(name, tool)])),
    ),
    ...codeHooks.provide(hooks),
    ...channelTools.provide(fromChannels),
    ...teamListeners.provide(channels),
    ...teamFileParts.provide({ schema: withSettings(Object.fromEntries(settings)), extensions: channels }),
  };
  return (env) => ({ ...withLocationHint(env), ...provided });
}

function requireDistinct(what: string, names: string[]): void {
  const repeated = names.find((name, index) => names.indexOf(name) < index);
  if (repeated !== undefined)
    throw new Error(`Kumi has a ${what} named ${repeated} already. Give yours another name.`);
}
