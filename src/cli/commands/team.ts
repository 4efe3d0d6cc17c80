import { appendFileSync, copyFileSync, existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Command } from "commander";
import * as z from "zod";
import { configuredMembers, TeamConfig } from "../../records/config.ts";
import { withServer } from "../connection.ts";
import { CliError } from "../errors.ts";
import { filesUnder, readText } from "../files.ts";
import { print, printable, show, tell } from "../output.ts";
import { ROOT, SAMPLE_FOLDER } from "../package.ts";
import { applyProject, DEFAULT_TEAM_FILE, loadProject, tryProject } from "../project.ts";
import { examples, flagsOf } from "./define.ts";

const SCHEMA_FILE = "team.schema.json";

export function teamFileSchema(): object {
  return { title: "Kumi team file", ...z.toJSONSchema(TeamConfig, { io: "input", target: "draft-7" }) };
}

/** The state folder and .dev.vars hold keys. */
function ignoreInGit(folder: string): void {
  const file = join(folder, ".gitignore");
  const existing = existsSync(file) ? readText(file) : "";
  const missing = [".kumi", ".dev.vars"].filter((name) => !existing.split(/\r?\n/).includes(name));
  const separator = existing === "" || existing.endsWith("\n") ? "" : "\n";
  if (missing.length > 0) appendFileSync(file, `${separator}${missing.join("\n")}\n`);
}

function init(folder: string, _own: unknown, command: Command): void {
  const sample = filesUnder(SAMPLE_FOLDER).filter(({ path }) => path !== "README.md");
  const taken = sample.map(({ path }) => join(folder, path)).find(existsSync);
  if (taken)
    throw new CliError(`${taken} already exists, so nothing was written. Try \`kumi init another-folder\`.`);
  const extras = [SCHEMA_FILE, ".dev.vars.example"].map((path) => ({ path, source: join(ROOT, path) }));
  const files = [...sample, ...extras.filter(({ path }) => !existsSync(join(folder, path)))];
  for (const { path, source } of files) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    copyFileSync(source, join(folder, path));
  }
  const teamFile = join(folder, DEFAULT_TEAM_FILE);
  writeFileSync(
    teamFile,
    readText(teamFile).replace(/\$schema=\S+/, () => `$schema=${SCHEMA_FILE}`),
  );
  ignoreInGit(folder);
  const written = files.map(({ path }) => join(folder, path));
  const next = `Next, with no key needed:\n  npx kumi run ${teamFile} "Run the sample job."`;
  show(flagsOf(command), { files: written }, `Wrote ${written.join(", ")}.\n\n${next}`);
}

function check(file: string, _own: unknown, command: Command): void {
  const { config } = loadProject(file);
  const names = configuredMembers(config).map(({ name }) => name);
  show(flagsOf(command), config, `The team file is valid. Members: ${names.join(", ")}.`);
}

async function apply(file: string, _own: unknown, command: Command): Promise<void> {
  const flags = flagsOf<{ dryRun?: boolean }>(command);
  const project = loadProject(file, flags.team);
  await withServer(flags, async ({ kumi }) => {
    const applied = flags.dryRun ? null : await applyProject(kumi(), project);
    const warnings = applied?.warnings ?? (await tryProject(kumi(), project));
    for (const warning of warnings) tell(printable(warning));
    if (applied) show(flags, applied, `Applied ${applied.name}, version ${applied.version}.`);
    else
      show(
        flags,
        { name: project.name, dry_run: true, warnings },
        `${project.name} would apply. Nothing was stored.`,
      );
  });
}

export function addTeamCommands(program: Command): void {
  program
    .command("init")
    .description("Write a sample team, with its files and script")
    .argument("[folder]", "where to write it", ".")
    .addHelpText("after", examples("kumi init", "kumi init support"))
    .action(init);

  program
    .command("check")
    .description("Check a team file, without a server")
    .argument("[team-file]", "the file to check", DEFAULT_TEAM_FILE)
    .addHelpText(
      "after",
      examples("kumi check", "kumi check team.yaml --json   # with its defaults filled in"),
    )
    .action(check);

  program
    .command("apply")
    .description("Create or update a team, with its skill and plugin folders")
    .argument("[team-file]", "the file to apply", DEFAULT_TEAM_FILE)
    .option("--dry-run", "have the server check it, and store nothing")
    .addHelpText("after", examples("kumi apply", "kumi apply support.yaml --team support-eu --dry-run"))
    .action(apply);

  program
    .command("schema")
    .description("Print the team file's JSON Schema, for editors")
    .addHelpText("after", examples(`kumi schema > ${SCHEMA_FILE}`))
    .action(() => print(JSON.stringify(teamFileSchema(), null, 2)));
}
