import { existsSync } from "node:fs";
import { type Command, InvalidArgumentError } from "commander";
import { FILE_HEADERS_ONLY, formatPatch, structuredPatch } from "diff";
import { stringify } from "yaml";
import { listAll, type TeamClient, type TeamConfig, type TeamVersion } from "../../client/index.ts";
import { canonicalJson } from "../../util/json.ts";
import { CliError, inFile } from "../errors.ts";
import { table, warn } from "../output.ts";
import { DEFAULT_TEAM_FILE, loadProject } from "../project.ts";
import { onTeam, type Shown } from "./act.ts";
import { examples } from "./define.ts";

/** One side of a comparison. */
interface Side {
  label: string;
  config: TeamConfig;
}

export function versionNumber(text: string): number {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a version's number.");
}

async function history(team: TeamClient): Promise<Shown> {
  const versions = await listAll(team.versions.list);
  const rows = versions.map(({ version, created_at, applied_by, template, config }, index) => [
    String(version),
    created_at ?? "unknown",
    applied_by ?? "unknown",
    template ? `${template.name} ${template.version}` : "",
    changedKeys(versions[index - 1], config).join(", "),
  ]);
  return [versions, table(["VERSION", "APPLIED", "BY", "TEMPLATE", "CHANGED"], rows, "")];
}

function changedKeys(before: TeamVersion | undefined, after: TeamConfig): string[] {
  if (!before) return [];
  const [old, now] = [new Map(Object.entries(before.config)), new Map(Object.entries(after))];
  const keys = [...new Set([...old.keys(), ...now.keys()])];
  return keys.filter((key) => canonicalJson([old.get(key)]) !== canonicalJson([now.get(key)]));
}

async function diff(team: TeamClient, first: string | undefined, second: string | undefined): Promise<Shown> {
  const [from, to] = await chooseSides(team, first, second);
  const [before, after] = [await readSide(team, from), await readSide(team, to)];
  const yamlOf = ({ config }: Side): string => stringify(config, { lineWidth: 0 });
  const changes = structuredPatch(before.label, after.label, yamlOf(before), yamlOf(after));
  const patch = changes.hunks.length === 0 ? "" : formatPatch(changes, FILE_HEADERS_ONLY);
  const text = patch.trimEnd() || `There is no difference between ${before.label} and ${after.label}.`;
  return [{ from: before.label, to: after.label, patch }, text];
}

/** Fills in a missing argument of `diff` with the version in force, and puts the older side first. */
async function chooseSides(team: TeamClient, first?: string, second?: string): Promise<[string, string]> {
  if (first !== undefined && second !== undefined) return [first, second];
  const { version } = await team.get();
  const given =
    first ?? (existsSync(DEFAULT_TEAM_FILE) ? DEFAULT_TEAM_FILE : String(Math.max(1, version - 1)));
  return isVersion(given) ? [given, String(version)] : [String(version), given];
}

function isVersion(side: string): boolean {
  return /^\d+$/.test(side);
}

/** Reads a version or a file. A file goes through the server's dry run, which fills in any template that it follows. */
async function readSide(team: TeamClient, side: string): Promise<Side> {
  if (isVersion(side))
    return { label: `version ${side}`, config: (await team.versions.get(Number(side))).config };
  const { file, text, config, bundles } = loadProject(side, team.name, { isRemote: true });
  // The server would miss the skills and plugins that only `kumi apply` uploads.
  if (bundles.length > 0) return { label: file, config };
  const tried = await team.apply(text, { dry_run: true }).catch((error: unknown) => {
    throw inFile(file, error);
  });
  return { label: file, config: tried.config };
}

async function rollback(team: TeamClient, wanted: number | undefined): Promise<Shown> {
  const current = await team.get();
  const version = wanted ?? current.version - 1;
  if (version === 0) throw new CliError(`${team.name} has only one version, so there is none to go back to.`);
  const applied = await team.rollback(version, { ifMatch: current.etag ?? undefined });
  warn(applied.warnings);
  const outcome =
    applied.version === current.version
      ? `${team.name} already has the file of version ${version}.`
      : `Rolled ${team.name} back to the file of version ${version}, as version ${applied.version}.`;
  return [applied, outcome];
}

export function addVersionCommands(program: Command): void {
  program
    .command("history")
    .description("List the versions of a team's file, with who applied each")
    .addHelpText("after", examples("kumi history --team support"))
    .action(onTeam(history));

  program
    .command("diff")
    .description("Compare two versions of a team's file, or a file with the version in force")
    .argument("[from]", "a version or a file (default: team.yaml, or else the version before this one)")
    .argument("[to]", "a version or a file")
    .addHelpText(
      "after",
      examples("kumi diff   # what `kumi apply` would change", "kumi diff 3", "kumi diff 3 5"),
    )
    .action(onTeam(diff));

  program
    .command("rollback")
    .description("Apply an earlier version's file again, as a new version")
    .argument("[version]", "default: the one before the version in force", versionNumber)
    .addHelpText("after", examples("kumi rollback", "kumi rollback 3 --team support"))
    .action(onTeam(rollback));
}
