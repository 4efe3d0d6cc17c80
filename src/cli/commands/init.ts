import { appendFileSync, copyFileSync, existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Command } from "commander";
import { CliError } from "../errors.ts";
import { filesUnder, readText } from "../files.ts";
import { show } from "../output.ts";
import { ROOT, SAMPLE_FOLDER, SCHEMA_FILE } from "../package.ts";
import { DEFAULT_TEAM_FILE } from "../project.ts";
import { examples, flagsOf } from "./define.ts";

/** The state folder and .dev.vars hold keys. */
function ignoreInGit(folder: string): void {
  const file = join(folder, ".gitignore");
  const existing = existsSync(file) ? readText(file) : "";
  const missing = [".kumi", ".dev.vars"].filter((name) => !existing.split(/\r?\n/).includes(name));
  const separator = existing === "" || existing.endsWith("\n") ? "" : "\n";
  if (missing.length > 0) appendFileSync(file, `${separator}${missing.join("\n")}\n`);
}

function init(folder: string, _own: unknown, command: Command): void {
  const sample = filesUnder(SAMPLE_FOLDER);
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
  const withOwnSchema = readText(teamFile).replace(/(?<=\$schema=)\S+/, SCHEMA_FILE);
  writeFileSync(teamFile, withOwnSchema);
  ignoreInGit(folder);
  const written = files.map(({ path }) => join(folder, path));
  const next = `Next, with no key needed:\n  npx kumi run ${teamFile} "Run the sample job."`;
  show(flagsOf(command), { files: written }, `Wrote ${written.join(", ")}.\n\n${next}`);
}

export function addInitCommand(program: Command): void {
  program
    .command("init")
    .description("Write a sample team, with its files and script")
    .argument("[folder]", "where to write it", ".")
    .addHelpText("after", examples("kumi init", "kumi init support"))
    .action(init);
}
