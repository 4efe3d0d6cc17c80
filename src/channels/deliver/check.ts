import type { Findings } from "../../api/apply/findings.ts";
import type { JobSpec } from "../../records/jobs.ts";
import { configuredMembers, type TeamConfig } from "../../records/team-file/config.ts";
import type { Problem } from "../../util/errors.ts";

/** A job that the file describes, and the member that it is meant for. */
interface PlannedJob extends Pick<JobSpec, "deliver" | "to"> {
  path: string;
}

export function checkPlannedJobs(config: TeamConfig): Findings {
  const jobs = plannedJobs(config);
  return {
    problems: jobs.flatMap((job) => unknownTools(config, job)),
    warnings: jobs.flatMap((job) => warningsFor(config, job)),
  };
}

function plannedJobs({ schedules, webhooks }: TeamConfig): PlannedJob[] {
  return [
    ...schedules.map(({ job, task_template }, index) => ({
      path: `schedules[${index}]`,
      deliver: job.deliver,
      to: task_template.owner ?? job.to,
    })),
    ...webhooks.incoming.map(({ job }, index) => ({ ...job, path: `webhooks.incoming[${index}]` })),
  ];
}

/**
 * Finds deliveries to tools that the team lacks. An MCP tool is checked only by its server's name, since only the
 * server knows its tools, and not at all with plugins, whose servers can change later.
 */
function unknownTools(
  { http_tools, code_tools = [], mcp_servers, plugins }: TeamConfig,
  { path, deliver }: PlannedJob,
): Problem[] {
  const prefixes = plugins.length > 0 ? ["mcp__"] : mcp_servers.map(({ name }) => `mcp__${name}__`);
  const mayExist = (tool: string): boolean =>
    http_tools.some(({ name }) => name === tool) ||
    code_tools.includes(tool) ||
    prefixes.some((prefix) => tool.startsWith(prefix));
  return deliver.flatMap(({ tool }, index) => {
    if (tool === undefined || mayExist(tool)) return [];
    const message = `The team has no tool named ${tool}. Name one of its http_tools or code_tools, or mcp__SERVER__TOOL.`;
    return [{ path: `${path}.job.deliver[${index}].tool`, message }];
  });
}

function warningsFor(config: TeamConfig, { path, deliver, to }: PlannedJob): string[] {
  const warnings: string[] = [];
  if (to !== undefined && !configuredMembers(config).some(({ name }) => name === to)) {
    warnings.push(
      `${path} is for ${to}, who is not in this file. It opens no job until that member is added.`,
    );
  }
  if (!config.slack && deliver.some(({ slack_channel }) => slack_channel !== undefined)) {
    warnings.push(`${path} delivers to Slack, which will fail: this file has no slack section.`);
  }
  return warnings;
}
