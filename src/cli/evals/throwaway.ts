import type { TeamClient } from "../../client/index.ts";
import type { Recording } from "../../records/recording.ts";
import type { TeamConfig } from "../../records/team-file/config.ts";
import { applyProject } from "../apply.ts";
import { withOwnServer } from "../connection.ts";
import { CliError, FileError } from "../errors.ts";
import type { LocalFile } from "../files.ts";
import type { Handler } from "../local/listen.ts";
import type { Vars } from "../local/vars.ts";
import { loadProject, type Project } from "../project.ts";
import { uploadFiles } from "../transfer.ts";
import { restoreStart } from "./harness.ts";

export interface Throwaway {
  project: Project;
  /** The project's config, as it is to be applied. */
  config: TeamConfig;
  state: string;
  vars: Vars & { HARNESS: "replay" | "eval" };
  /** Answers every request that the server makes. */
  outside: Handler;
  secrets: Record<string, string>;
  files: LocalFile[];
  recording: Recording | undefined;
  thread: string;
}

/** Loads a team file for a throwaway server. That has no templates, so a file that follows one is refused. */
export function loadThrowawayProject(file: string, team: string | undefined): Project {
  const project = loadProject(file, team);
  if (project.template === undefined) return project;
  throw new CliError(
    `${project.file} follows the template ${project.template}, which an eval or a replay cannot read. Get a whole team file with \`kumi template fill\`, and name that.`,
  );
}

/**
 * Starts a server that has no way out but `outside`, and runs `work` on a team there. Each run has a server of
 * its own, so that runs share no memory, no files and none of the data behind a user's own tools.
 */
export function withThrowawayTeam<Result>(
  { project, config, state, vars, outside, secrets, files, recording, thread }: Throwaway,
  work: (team: TeamClient) => Promise<Result>,
): Promise<Result> {
  const options = { state, port: 0, vars, outside, cron: false, worker: project.worker };
  return withOwnServer(options, async (connection) => {
    const kumi = connection.kumi();
    for (const [name, value] of Object.entries(secrets)) await kumi.secrets.set(name, value);
    await applyProject(kumi, { ...project, text: JSON.stringify(config) }).catch((error) => {
      if (!(error instanceof FileError)) throw error;
      // The server's lines and columns are those of the JSON that it got, and not of the file.
      throw new FileError(
        project.file,
        error.problems.map((problem) => ({ ...problem, line: undefined })),
      );
    });
    await connection.ensureRunners?.(config);
    const team = kumi.team(project.name);
    await uploadFiles(team, files);
    if (recording) await restoreStart(team, recording, thread);
    return work(team);
  });
}
