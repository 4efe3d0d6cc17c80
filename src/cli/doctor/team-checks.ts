// The checks of what a tenant's teams connect to.
import { type Kumi, listAll, type TeamClient, type TeamRecord } from "../../client/index.ts";
import { howToStartRunner } from "../../records/runners.ts";
import { CONTAINER_POOL, poolsOf } from "../../records/team-file/runner.ts";
import { plural } from "../../util/text.ts";
import { type Finding, fail, orFailure, pass, skip } from "./finding.ts";

export async function checkRunners(kumi: Kumi, teams: TeamRecord[]): Promise<Finding[]> {
  const pools = [...new Set(teams.flatMap(({ config }) => poolsOf(config)))];
  if (pools.length === 0) return [skip("runners", "No team names a pool.")];
  const online = (await listAll(kumi.runners.list)).filter(({ status }) => status === "online");
  return pools.map((pool) => {
    const check = `runner ${pool}`;
    const count = online.filter((runner) => runner.pool === pool).length;
    if (count > 0) return pass(check, `${plural(count, "runner")} online.`);
    if (pool === CONTAINER_POOL) return skip(check, "A container starts only when a command needs it.");
    return fail(check, `No runner of this pool is online. ${howToStartRunner(pool)}`);
  });
}

export async function checkSlack(kumi: Kumi, teams: TeamRecord[]): Promise<Finding[]> {
  const withSlack = teams.filter(({ config }) => config.slack);
  if (withSlack.length === 0) return [skip("slack", "No team has a Slack app.")];
  return Promise.all(withSlack.map(({ name }) => orFailure(`slack ${name}`, checkToken(kumi.team(name)))));
}

async function checkToken(team: TeamClient): Promise<Finding> {
  const { error } = await team.slack.check();
  const check = `slack ${team.name}`;
  return error === null ? pass(check, "Slack accepts the bot token.") : fail(check, error);
}

export async function checkMcp(kumi: Kumi, teams: TeamRecord[]): Promise<Finding[]> {
  const checkTeam = async (team: TeamClient): Promise<Finding[]> => {
    const { data: servers } = await team.mcp.list();
    return Promise.all(
      servers.map(({ name }) => orFailure(`mcp ${team.name}/${name}`, checkServer(team, name))),
    );
  };
  const findings = (await Promise.all(teams.map(({ name }) => checkTeam(kumi.team(name))))).flat();
  return findings.length > 0 ? findings : [skip("mcp", "No team has an MCP server.")];
}

async function checkServer(team: TeamClient, name: string): Promise<Finding> {
  const { status, tools, needs_auth, auth_url, last_error } = await team.mcp.refresh(name);
  const check = `mcp ${team.name}/${name}`;
  if (status === "connected") return pass(check, `Connected, with ${plural(tools.length, "tool")}.`);
  if (status === "disabled") return skip(check, "It is disabled.");
  if (needs_auth && auth_url) return fail(check, `It needs a person to sign in, at ${auth_url}`);
  return fail(check, `${last_error ?? `Its status is ${status}.`} Check its entry in mcp_servers.`);
}
