import { existsSync, readdirSync, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import * as z from "zod";
import { MessageText } from "../../records/ids.ts";
import { JobSpec, Steering } from "../../records/jobs.ts";
import { RECORDING_FORMAT, Recording } from "../../records/recording.ts";
import { Decision } from "../../records/requests.ts";
import { NetworkConfig } from "../../records/team-file/network.ts";
import { isJsonObject, parseOrNull } from "../../util/json.ts";
import { parseInput } from "../../util/problems.ts";
import { CliError, inFile } from "../errors.ts";
import { filesUnder, type LocalFile, readText, recordedFilesUnder } from "../files.ts";
import { Expectations, Service } from "../script/format.ts";
import { loadYaml } from "../script/load.ts";
import { filesToUpload } from "../transfer.ts";

/** The names of what a case's folder holds. */
export const CASE = { file: "case.yaml", recording: "recording.json", files: "files" } as const;

/** A workspace's `.git` is kept under this name, so that git neither runs what is in it nor takes it for a submodule. */
export const RECORDED_GIT = "_git_";

export const CaseFile = z.strictObject({
  job: JobSpec.omit({ deliver: true, record: true }),
  secrets: z.record(z.string(), z.string()).default({}),
  services: z.array(Service).default([]),
  run_tools: z.array(z.string()).default([]).describe("Globs of your Worker's tools that really run."),
  runner_hosts: NetworkConfig.shape.allow.describe("The hosts that commands on a runner really reach."),
  decisions: z.array(Decision).default([]),
  steering: z
    .array(Steering.extend({ after_model_calls: z.number().int().nonnegative().default(1) }))
    .default([]),
  expect: Expectations.prefault({}),
  rubric: MessageText.optional(),
});
export type CaseFile = z.input<typeof CaseFile>;

/** A job to try a team on, with its outside world and what should come of it. */
export interface Case extends z.infer<typeof CaseFile> {
  name: string;
  recording: Recording | undefined;
  /** Undefined if the case has none of its own, and so starts from the team's. */
  files: LocalFile[] | undefined;
}

export function loadRecording(folder: string): Recording {
  const file = join(folder, CASE.recording);
  const value = parseOrNull(readText(file, "Name a folder that `kumi record` wrote.").trim());
  if (!isJsonObject(value))
    throw new CliError(`${file} is not a recording. Write it again with \`kumi record\`.`);
  return readRecording(value, file);
}

/** Checks a recording. The format comes first, since a newer one may not fit this release's schema at all. */
export function readRecording(value: { format?: unknown }, source: string): Recording {
  if (typeof value.format === "number" && value.format > RECORDING_FORMAT) {
    throw new CliError(
      `${source} is from a newer release of Kumi: its format is ${value.format}, and this one reads up to ${RECORDING_FORMAT}. Upgrade Kumi.`,
    );
  }
  try {
    return parseInput(Recording, value);
  } catch (error) {
    throw inFile(source, error);
  }
}

/** The workspace that a case starts with, if it has one of its own. */
export function caseFiles(folder: string): LocalFile[] | undefined {
  const root = join(folder, CASE.files);
  const isRecorded = existsSync(join(folder, CASE.recording));
  // Git keeps no empty folder, so a recorded job that began with no files has none.
  if (!existsSync(root)) return isRecorded ? [] : undefined;
  const restore = (path: string): string =>
    path
      .split("/")
      .map((part) => (part === RECORDED_GIT ? ".git" : part))
      .join("/");
  const files = filesToUpload([root], isRecorded ? recordedFilesUnder : filesUnder);
  return files.map(({ path, source }) => ({ path: restore(path), source }));
}

export function loadCase(folder: string): Case {
  return {
    ...loadYaml(CaseFile, join(folder, CASE.file)),
    name: basename(resolve(folder)),
    recording: existsSync(join(folder, CASE.recording)) ? loadRecording(folder) : undefined,
    files: caseFiles(folder),
  };
}

/** One case, by its folder or its file, or a folder of them. All are checked before any runs. */
export function loadCases(path: string): Case[] {
  const advice = `Write one as ${join(path, "NAME", CASE.file)}, or make one from a job with \`kumi record\`.`;
  if (!existsSync(path)) throw new CliError(`There is no folder ${path}, so there are no cases. ${advice}`);
  const root = statSync(path).isDirectory() ? path : dirname(path);
  const isCase = (folder: string): boolean => existsSync(join(folder, CASE.file));
  const folders = isCase(root)
    ? [root]
    : readdirSync(root)
        .sort()
        .map((name) => join(root, name));
  const misnamed = folders.map((folder) => join(folder, "case.yml")).find(existsSync);
  if (misnamed) throw new CliError(`Rename ${misnamed} to ${CASE.file}.`);
  const cases = folders.filter(isCase).map(loadCase);
  if (cases.length === 0) throw new CliError(`${path} holds no case. ${advice}`);
  return cases;
}
