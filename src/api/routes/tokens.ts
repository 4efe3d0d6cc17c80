import { sha256Hex } from "../../platform/digest.ts";
import { MintedToken, NewToken } from "../../records/chat.ts";
import { ThreadKey } from "../../records/ids.ts";
import { MAIN_THREAD } from "../../records/names.ts";
import { configuredMembers, type TeamConfig } from "../../records/team-file/config.ts";
import { createToken } from "../../store/user-tokens.ts";
import { workspaceTools } from "../../tools/builtin/workspace-tools.ts";
import { mayUse } from "../../tools/pipeline/allowed.ts";
import { SECOND } from "../../util/limits.ts";
import { isoTime } from "../../util/text.ts";
import { jsonBody } from "../body.ts";
import { json, type Route, teamRoute } from "../route.ts";

const SHARED_FILES =
  "This team has file tools and a shared workspace, so one user can have it read what another user attached or had it write. Set `workspace: per_thread`, or take those tools away with `tools`.";
const SHARED_THREAD = `The thread ${MAIN_THREAD} is where jobs go by default, so this user can ask the team about all of those. Leave out \`thread\`.`;

export const tokenRoutes: Route[] = [
  teamRoute({
    method: "POST",
    path: "/tokens",
    summary: "Mint a token with which an end user can chat in one thread",
    scope: "write",
    body: jsonBody(NewToken),
    replies: { 201: MintedToken },
    async handle({ env, caller, identity, team, body }) {
      const { user, context = null, daily_usd, expires_in } = body;
      const { config } = await team.retrying((it) => it.readConfig());
      const thread = body.thread ?? (await threadOf(user));
      const expires_at = Math.ceil(Date.now() + expires_in * SECOND);
      const key_id = caller.key_id ?? null;
      const token = await createToken(env.DB, identity, {
        key_id,
        user,
        thread,
        context,
        daily_usd,
        expires_at,
      });
      const warnings = [
        ...(sharesFiles(config) ? [SHARED_FILES] : []),
        ...(thread === MAIN_THREAD ? [SHARED_THREAD] : []),
      ];
      return json({ token, thread, expires_at: isoTime(expires_at), warnings } satisfies MintedToken, 201);
    },
  }),
];

/** A user's own thread. An id that is too long for a thread's key is hashed, under a prefix that no other id gets. */
async function threadOf(user: string): Promise<string> {
  return ThreadKey.safeParse(`user:${user}`).data ?? `user#${await sha256Hex(user)}`;
}

/** Whether a member can reach files that all threads share. A spawned member has no tool that the lead lacks. */
function sharesFiles(config: TeamConfig): boolean {
  if (config.workspace === "per_thread") return false;
  return configuredMembers(config).some((member) =>
    workspaceTools.some((tool) => mayUse(config, [member.name], tool.name)),
  );
}
