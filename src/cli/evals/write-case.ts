import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  renameSync,
  rmdirSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { dirname, join, resolve } from "node:path";
import { stringify } from "yaml";
import type * as z from "zod";
import { KumiError, type TeamClient } from "../../client/index.ts";
import { JobSpec } from "../../records/jobs.ts";
import type { Recording } from "../../records/recording.ts";
import { sharedName } from "../../records/shared-names.ts";
import { TeamConfig } from "../../records/team-file/config.ts";
import { canonicalJson, isJsonObject, type JsonObject } from "../../util/json.ts";
import type { Connection } from "../connection.ts";
import { CliError, EXIT } from "../errors.ts";
import { KEY_FILE, pathInside } from "../files.ts";
import { printable } from "../output.ts";
import { DEFAULT_TEAM_FILE } from "../project.ts";
import { saveResponse, transferEach } from "../transfer.ts";
import { CASE, type CaseFile, RECORDED_GIT } from "./case.ts";

/** A live model's cost varies from run to run, so the first `max_usd` leaves this much room. */
const COST_HEADROOM = 3;
/** How deep defaults are removed: from the keys of a member or a tool, but not from inside a JSON Schema. */
const DEFAULTS_DEPTH = 3;
const QUOTED_LINES = 10;

/** Writes a recorded job as a case, all of it or nothing. Returns a sentence for each thing that it had to leave out. */
export async function writeCase(
  connection: Connection,
  team: TeamClient,
  recording: Recording,
  out: string,
): Promise<string[]> {
  if (existsSync(out) && readdirSync(out).length > 0) {
    throw new CliError(`${out} is not empty. Name a new folder with --out, or remove that one.`);
  }
  mkdirSync(dirname(resolve(out)), { recursive: true });
  const draft = mkdtempSync(`${resolve(out)}.draft-`);
  try {
    const leftOut = [
      ...(await writeFiles(team, recording, draft)),
      ...(await writeBundles(connection, team, recording, draft)),
    ];
    writeFileSync(join(draft, DEFAULT_TEAM_FILE), teamFileOf(recording));
    writeFileSync(join(draft, CASE.file), caseFileOf(recording));
    writeFileSync(join(draft, CASE.recording), recordingText(recording));
    if (existsSync(out)) rmdirSync(out);
    renameSync(draft, out);
    return leftOut;
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
}

async function writeFiles(team: TeamClient, { job, files }: Recording, folder: string): Promise<string[]> {
  const leftOut = files
    .filter((path) => KEY_FILE.test(path))
    .map((path) => `${path} is left out, since it may hold keys.`);
  await transferEach(
    files.filter((path) => !KEY_FILE.test(path)),
    async (path) => {
      const safePath = path.replace(/(?<=^|[/\\])\.git(?=[/\\]|$)/gi, RECORDED_GIT);
      try {
        const target = pathInside(join(folder, CASE.files), safePath);
        await saveResponse(await team.jobs.recordedFile(job.id, path), target);
      } catch (error) {
        // A link may lead to a folder, or nowhere.
        if (!(error instanceof KumiError && [400, 404, 409].includes(error.status))) throw error;
        leftOut.push(`${path} is left out. ${error.message}`);
      }
    },
  );
  return leftOut;
}

/** Saves the team's skills and plugins in the folders where a team file looks for a bare name. */
async function writeBundles(
  { kumi, admin }: Connection,
  team: TeamClient,
  { team: { version, config } }: Recording,
  folder: string,
): Promise<string[]> {
  // A recording does not say which skills were a template's, but the stored version does.
  const stored = await team.versions
    .get(version)
    .catch((error) => (isUnavailable(error) ? null : Promise.reject(error)));
  const template = stored?.template?.name;
  const leftOut: string[] = [];
  for (const kind of ["skills", "plugins"] as const) {
    for (const name of TeamConfig.shape[kind].parse(config[kind])) {
      const isShared = template !== undefined && stored?.config[kind].includes(sharedName(template, name));
      try {
        const bundles = isShared ? admin().template(template).skills : kumi()[kind];
        await transferEach((await bundles.get(name)).files, async ({ path }) =>
          saveResponse(await bundles.read(name, path), pathInside(join(folder, kind, name), path)),
        );
      } catch (error) {
        if (!isUnavailable(error)) throw error;
        leftOut.push(`Copy ${join(kind, name)} into the case yourself. ${error.message}`);
      }
    }
  }
  return leftOut;
}

/** Whether a read failed because the thing is gone, or because it needs a key that the command was not given. */
function isUnavailable(error: unknown): error is Error {
  if (error instanceof KumiError) return ["not_found", "forbidden"].includes(error.code);
  return error instanceof CliError && error.exitCode === EXIT.connection;
}

/** `value` without the keys that `schema` would fill in the same, so that it reads as a person would write it. */
function withoutDefaults(schema: z.ZodType, value: JsonObject): JsonObject {
  const short = structuredClone(value);
  const meaning = (): string => canonicalJson(schema.safeParse(short).data ?? null);
  const whole = meaning();
  const prune = (part: unknown, depth: number): void => {
    if (depth === 0 || !(isJsonObject(part) || Array.isArray(part))) return;
    for (const [key, item] of Object.entries(part)) {
      prune(item, depth - 1);
      if (Array.isArray(part)) continue;
      // Hiding a key, unlike deleting it, keeps its place in case it must come back.
      Reflect.set(part, key, undefined);
      if (meaning() !== whole) Reflect.set(part, key, item);
    }
  };
  if (schema.safeParse(value).success) prune(short, DEFAULTS_DEPTH);
  return short;
}

/** Long texts keep their own line breaks, so that they read as they were written. */
function toYaml(value: unknown): string {
  return stringify(value, { lineWidth: 0, blockQuote: "literal" });
}

function teamFileOf({ team }: Recording): string {
  const heading = `# Version ${team.version} of the team "${team.name}", which the recorded job ran on.\n`;
  return heading + toYaml(withoutDefaults(TeamConfig.loose(), team.config));
}

function caseFileOf(recording: Recording): string {
  const { job, steps } = recording;
  const { deliver: _, record: __, thread: ___, ...spec } = job.spec;
  const calls = steps.filter((step) => step.type === "call" || step.type === "run");
  const steering = steps.flatMap((step, index) => {
    if (step.type !== "steering") return [];
    const after_model_calls = steps.slice(0, index).filter(({ type }) => type === "turn").length;
    return [{ content: step.content, to: step.to, after_model_calls }];
  });
  const decisions = steps.flatMap((step) => (step.type === "decision" ? [step.decision] : []));
  const start = {
    job: withoutDefaults(JobSpec, { ...spec, to: spec.to ?? job.task?.owner }),
    ...(decisions.length > 0 && { decisions }),
    ...(steering.length > 0 && { steering }),
  };
  const expect: CaseFile["expect"] = {
    // Nobody cancels an eval's job.
    status: job.status === "cancelled" ? "completed" : job.status,
    calls: [...new Set(calls.filter(({ outside }) => outside?.kind === "service").map(({ tool }) => tool))],
    max_usd: Math.max(1, Math.ceil(job.usage.usd * COST_HEADROOM * 100)) / 100,
  };
  const quoted = (job.result ?? "(no result)")
    .trim()
    .split(/\r\n|[\n\r\u0085\u2028\u2029]/)
    .slice(0, QUOTED_LINES);
  return `${toYaml(start)}
# This is what the recorded job did. Change it to what should have happened.
${toYaml({ expect })}
# Add \`result: [PATTERN]\` to expect, or a \`rubric:\` for a grader. The recorded result began:
${quoted.map((line) => `#   ${printable(line)}`.trimEnd()).join("\n")}
`;
}

/** One step or member a line, so that a recording is small, and a change to one reads well in a diff. */
function recordingText(recording: Recording): string {
  const fields = Object.entries(recording).map(([key, value]) => {
    const isList = Array.isArray(value) && value.length > 0;
    const text = isList
      ? `[\n${value.map((item) => JSON.stringify(item)).join(",\n")}\n]`
      : JSON.stringify(value);
    return `${JSON.stringify(key)}: ${text}`;
  });
  return `{\n${fields.join(",\n")}\n}\n`;
}
