import { readFileSync } from "node:fs";
import {
  type AppliedTeam,
  type BundleFiles,
  type Kumi,
  KumiError,
  listAll,
  type TeamClient,
} from "../client/index.ts";
import { refusalOf } from "../util/problems.ts";
import type { Connection } from "./connection.ts";
import { CliError, FileError, inFile } from "./errors.ts";
import { filesUnder, type LocalFile } from "./files.ts";
import { tell, warn } from "./output.ts";
import type { Bundle, Project } from "./project.ts";
import type { Sample } from "./script/format.ts";
import { loadScript } from "./script/load.ts";
import { seedFiles } from "./seed-files.ts";
import { filesToUpload, uploadFiles } from "./transfer.ts";

export function readBundle(folder: string): BundleFiles {
  const entries = filesUnder(folder).map(({ path, source }) => {
    const bytes = readFileSync(source);
    const text = bytes.toString();
    return [path, bytes.equals(Buffer.from(text)) ? text : { base64: bytes.toString("base64") }];
  });
  return Object.fromEntries(entries);
}

/** Returns the server's warnings about it. */
async function uploadBundle(kumi: Kumi, { kind, name, folder }: Bundle): Promise<string[]> {
  try {
    const { warnings } = await kumi[kind].save(name, readBundle(folder));
    return warnings.map((warning) => `${name}: ${warning}`);
  } catch (error) {
    throw inFile(folder, error);
  }
}

/** Uploads the project's skills and plugins, then applies its team file. */
export async function applyProject(kumi: Kumi, project: Project): Promise<AppliedTeam> {
  // A skill or plugin takes effect as soon as it is uploaded, so a file that will be refused must upload none.
  if (project.bundles.length > 0) await tryProject(kumi, project);
  const warnings: string[] = [];
  for (const bundle of project.bundles) warnings.push(...(await uploadBundle(kumi, bundle)));
  try {
    const applied = await kumi.team(project.name).apply(project.text);
    return { ...applied, warnings: [...warnings, ...applied.warnings] };
  } catch (error) {
    throw inFile(project.file, error);
  }
}

/** Has the server check the file, and returns its warnings. Skill and plugin folders are not uploaded, so their absence is no fault. */
export async function tryProject(kumi: Kumi, project: Project): Promise<string[]> {
  try {
    return (await kumi.team(project.name).apply(project.text, { dry_run: true })).warnings;
  } catch (error) {
    const pending = project.bundles.map(({ kind, index }) => `${kind}[${index}]`);
    const problems = error instanceof KumiError ? error.details : [];
    if (problems.length === 0) throw inFile(project.file, error);
    const others = problems.filter(({ path }) => !pending.includes(path));
    if (others.length > 0) throw inFile(project.file, refusalOf(others));
    return [];
  }
}

/** Sets the sample's made-up secrets, but never over one that somebody has set. */
async function lendSecrets(kumi: Kumi, sample: Sample | undefined): Promise<void> {
  const wanted = Object.entries(sample?.secrets ?? {});
  if (wanted.length === 0) return;
  const existing = (await listAll(kumi.secrets.list)).map(({ name }) => name);
  for (const [name, value] of wanted.filter(([name]) => !existing.includes(name))) {
    await kumi.secrets.set(name, value);
    tell(`The secret ${name} now has the script's made-up value.`);
  }
}

export function ownFiles({ filesFolder }: Project): LocalFile[] {
  return filesToUpload(filesFolder ? [filesFolder] : []);
}

/**
 * Applies the team and uploads its files. Given a local server's `state` folder, it uploads only what has changed on
 * this machine, and never over what the team has written since. Otherwise an upload replaces what is there.
 */
export async function setUp(
  connection: Connection,
  project: Project,
  { script, files = ownFiles(project), state }: { script?: string; files?: LocalFile[]; state?: string },
): Promise<TeamClient> {
  const kumi = connection.kumi();
  if (connection.scripted) await lendSecrets(kumi, loadScript(script).sample);
  const { warnings, config } = await applyProject(kumi, project).catch((error) => {
    const lacksSecret =
      error instanceof FileError && error.problems.some(({ missing_secret }) => missing_secret);
    if (!lacksSecret || !connection.scripted) throw error;
    throw new CliError(
      `${error.message}\nFor a scripted run, give it a made-up value in the script's sample.secrets.`,
    );
  });
  warn(warnings);
  await connection.ensureRunners?.(config);
  const team = kumi.team(project.name);
  if (state === undefined) await uploadFiles(team, files);
  else warn(await seedFiles(kumi, project.name, files, state));
  return team;
}
