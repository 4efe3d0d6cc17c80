// What replays and evals share: the command's end of the harness, through which the Worker asks what a member or
// a tool should do, and the steps that restore a team to how a recorded job found it.
import { listAll, type TeamClient } from "../../client/index.ts";
import type { MediaBlock, NormalizedMessage } from "../../records/messages.ts";
import type { RecordedHook, RecordedResult, Recording } from "../../records/recording.ts";
import { HARNESS_ORIGIN, type Harness } from "../../records/rpc/harness.ts";
import { secretNamesIn } from "../../records/secrets.ts";
import { TeamConfig } from "../../records/team-file/config.ts";
import { HookKind } from "../../records/team-file/hooks.ts";
import { secretFields } from "../../records/team-file/secret-fields.ts";
import type { ToolOutput } from "../../records/tools.ts";

type Handler = (request: Request) => Promise<Response>;

/** Answers a server's requests: those to the harness with `harness`, and any other with `outside`. */
export function harnessHandler(harness: Harness, outside: Handler): Handler {
  return async (request) => {
    const { origin, pathname } = new URL(request.url);
    const method = (["setUp", "awaitCue", "answerCall"] as const).find((name) => pathname === `/${name}`);
    if (origin !== HARNESS_ORIGIN || !method) return outside(request);
    // The sender is this release's own Worker, so its JSON is as the interface says.
    return Response.json(await harness[method](JSON.parse(await request.text())));
  };
}

export function memberSetUp(
  recording: Recording | undefined,
  member: string,
  { intercepted = [], skips_checks = false }: { intercepted?: string[]; skips_checks?: boolean } = {},
): Awaited<ReturnType<Harness["setUp"]>> {
  const history = recording?.members.find(({ name }) => name === member)?.history ?? [];
  // A recording's blocks are those of a transcript, which only the Messages API can check further.
  return {
    history: history as unknown as NormalizedMessage[],
    tools: recording?.tools ?? [],
    intercepted: ["http_request", ...intercepted],
    skips_checks,
  };
}

export function asOutput({ text, is_error, media }: RecordedResult): ToolOutput {
  return { text, is_error, media: media as unknown as MediaBlock[] | undefined };
}

/** A hook's Idempotency-Key: the id of the call or query, the kind of event, and the hook's index. */
const HOOK_KEY = new RegExp(`^(.+)\\.(?:${HookKind.options.join("|")})\\.(\\d+)$`);

/** Which hook a request is for, and about which call or query. Null for any other request. */
export function hookAskedBy({ headers }: Request): { id: string; hook: number } | null {
  const [, id, index] = HOOK_KEY.exec(headers.get("idempotency-key") ?? "") ?? [];
  return id === undefined ? null : { id, hook: Number(index) };
}

/** What a hook answered in a recorded step. One that is not in the list had no objection. */
export function hookResponse(recorded: RecordedHook[], index: number): Response {
  const { reply = {} } = recorded.find(({ hook }) => hook === index) ?? {};
  return reply ? Response.json(reply) : new Response(null, { status: 500 });
}

/** A recording lists the tools of the team's MCP servers, which therefore need not be asked. */
export function withRecordedTools(config: TeamConfig, recording: Recording | undefined): TeamConfig {
  return recording?.tools.length ? { ...config, mcp_servers: [] } : config;
}

/** `given`, and a made-up value of the right shape for every other secret that the team file names. */
export function secretsFor(config: TeamConfig, given: Record<string, string>): Record<string, string> {
  // Only a user's Worker has the schema of its own channels' keys, so any text in them may name a secret.
  const ofOwnChannels = Object.entries(config)
    .filter(([key]) => !(key in TeamConfig.shape))
    .map(([, value]) => ({ kind: "credential", text: JSON.stringify(value) }));
  const madeUp = [...ofOwnChannels, ...secretFields(TeamConfig, config)].flatMap(({ kind, text }) =>
    secretNamesIn(text).map((name) => {
      const isUrl = kind === "url" && text.startsWith(`\${secret:${name}}`);
      // A webhook's signing secret must have this form, and any other credential may.
      const key = `whsec_${btoa(`a made-up value for ${name}`.padEnd(48, ".")).replace(/\W/g, "A")}`;
      return [name, isUrl ? `https://${name.toLowerCase().replaceAll("_", "-")}.invalid` : key];
    }),
  );
  return { ...Object.fromEntries(madeUp), ...given };
}

/** Gives a team the memories, and its thread the roster, that the recorded job found. Members' histories come through the harness. */
export async function restoreStart(
  team: TeamClient,
  { memory, members }: Recording,
  thread: string,
): Promise<void> {
  for (const { scope, key, member, user, value, reason } of memory) {
    await team.memory.save(scope, key, {
      value,
      reason,
      member: member ?? undefined,
      user: user ?? undefined,
    });
  }
  const roster = await listAll((page) => team.members.list({ ...page, thread }));
  for (const { name, added, is_stopped } of members) {
    const isListed = roster.some((member) => member.name === name);
    if (added && !isListed) await team.members.add({ name, ...added }, { thread });
    if (is_stopped && (added || isListed)) await team.members.stop(name, { thread });
  }
}
