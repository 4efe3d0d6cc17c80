import type { Env } from "../../platform/env.ts";
import { newId, type TeamIdentity } from "../../records/ids.ts";
import { secretsUsedBy } from "../../records/team-file/secret-fields.ts";
import type { AppliedTeam, TeamRecord } from "../../records/teams.ts";
import type { TeamVersion } from "../../records/versions.ts";
import { deleteTeamRow, findTeam, reserveTeam } from "../../store/teams.ts";
import { versionToFollow } from "../../store/templates.ts";
import { Refusal } from "../../util/errors.ts";
import type { Caller } from "../auth.ts";
import { requireMatch, staleWrite, versionEtag } from "../etags.ts";
import { nullIfNotFound, teamHandle } from "../objects.ts";
import { checkDraft } from "./checks.ts";
import { commitConfig, deletedMeanwhile, retryIfStale } from "./commit.ts";
import type { Draft } from "./drafts.ts";
import { teamFileSchema } from "./extensions.ts";

interface ApplyRequest {
  caller: Caller;
  name: string;
  dry_run: boolean;
  /** The request's If-Match header. */
  if_match: string | null;
  /** Makes the next file, given the one in force. */
  draft(current: TeamVersion | null): Promise<Draft>;
}

interface Applied {
  team: AppliedTeam;
  created: boolean;
}

/**
 * Checks a team's next file, and then stores it. Nothing is stored until every check has passed, and whatever fails
 * after that is mended by applying again.
 */
export function applyTeam(env: Env, request: ApplyRequest): Promise<Applied> {
  const attempt = (): Promise<Applied> => tryToApply(env, request);
  return request.if_match === null ? retryIfStale(attempt) : attempt();
}

/**
 * Applies a file that was sent. If a rollout of its template began meanwhile, it may have missed this team, so the
 * file is applied once more.
 */
export async function applyTeamFile(env: Env, request: ApplyRequest): Promise<Applied> {
  const applied = await applyTeam(env, request);
  const { template } = applied.team;
  if (!template || request.dry_run) return applied;
  if ((await versionToFollow(env.DB, template.name, template.version)) === template.version) return applied;
  return { ...(await applyTeam(env, { ...request, if_match: null })), created: applied.created };
}

export function teamRecord(
  { team, team_id }: TeamIdentity,
  { version, config, template }: Pick<TeamVersion, "version" | "config" | "template">,
): TeamRecord {
  return { name: team, version, etag: versionEtag(team_id, version), template, config };
}

async function tryToApply(env: Env, request: ApplyRequest): Promise<Applied> {
  const { caller, name, dry_run, if_match } = request;
  const found = await findTeam(env.DB, caller.tenant, name);
  const current =
    found && (await nullIfNotFound(teamHandle(env, found.team_id).retrying((it) => it.readVersion())));
  const etag = found && current && versionEtag(found.team_id, current.version);
  requireMatch(if_match, etag, "team");
  const draft = await request.draft(current);
  if (caller.teams) refuseNewSharedAccess(env, draft, current);
  const warnings = await checkDraft(env, { tenant: caller.tenant, team: name }, draft);
  const { config, template } = draft;
  if (dry_run) {
    const team = { name, version: current?.version ?? 0, etag, template, config, dry_run, warnings };
    return { team, created: false };
  }

  // In these cases `current` has shaped or allowed the file, so the write must fail if the team has changed since.
  const if_version = if_match !== null || template || caller.teams ? current?.version : undefined;
  const identity = found && current ? found : await reserveTeam(env.DB, caller.tenant, name);
  const change = { id: newId("change"), config, template, applied_by: caller.name, if_version };
  const outcome = await commitConfig(env, identity, change);
  if (!outcome) {
    if (current) throw deletedMeanwhile();
    // The name still points at a team that is being erased. The next attempt gets a new id, and starts empty.
    await deleteTeamRow(env.DB, identity.team_id);
    throw staleWrite("team");
  }
  const record = teamRecord(identity, { version: outcome.version, config, template });
  return { team: { ...record, dry_run, warnings }, created: outcome.created };
}

/**
 * Refuses a key that is limited to some teams any secret, skill, plugin or template that the team does not use yet. A
 * file can send a secret anywhere, and a later version of a template may name any secret.
 */
function refuseNewSharedAccess(env: Env, draft: Draft, current: TeamVersion | null): void {
  const sharedThingsIn = ({ config, template }: Pick<Draft, "config" | "template">): string[] => [
    ...secretsUsedBy(teamFileSchema(env), config).map((name) => `the secret ${name}`),
    ...config.skills.map((name) => `the skill ${name}`),
    ...config.plugins.map((name) => `the plugin ${name}`),
    ...(template ? [`the template ${template.name}`] : []),
  ];
  const held = new Set(current ? sharedThingsIn(current) : []);
  const added = sharedThingsIn(draft).find((thing) => !held.has(thing));
  if (added === undefined) return;
  const message = `This key is limited to some teams, and ${added} is tenant-wide. Add it with a key without teams.`;
  throw new Refusal("forbidden", message);
}
