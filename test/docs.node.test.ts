import { existsSync, globSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { CaseFile } from "../src/cli/evals/case.ts";
import { program } from "../src/cli/program.ts";
import { Script } from "../src/cli/script/format.ts";
import { codeBlocks, withoutCode } from "./support/markdown.ts";
import { parseTeamFile } from "./support/team-file.ts";

const MANUAL = globSync("docs/**/*.md");
const PAGES = ["README.md", ...MANUAL, ...globSync("examples/{.,*}/README.md")];
/** A path from the repository's root. It ends before a placeholder, such as NAME, <name> or a glob. */
const FROM_ROOT = /(?<![\w./-])(?:src|test|bench|examples|scripts|migrations)\/(?:[a-z\d_./-]*[a-z\d/])?/g;
/** The pages about Kumi's insides leave out `src/`, as in `loop/query.ts`. */
const FROM_SRC = /(?<=`)(?!src|test|bench|scripts)(?:[a-z-]+\/)+[a-z-]+\.ts(?=`)/g;
const KUMI_LINE = /(?:^|npx |[|&=]\S* )kumi ([^|&>\n]+)/gm;

const read = (page) => readFileSync(page, "utf8");
const proseOf = (page) => withoutCode(read(page));

function linksOf(page) {
  return [...proseOf(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].map(([, path, anchor]) => ({
    file: path ? join(dirname(page), path) : page,
    anchor,
  }));
}

/** As GitHub makes them from headings. */
function anchorsOf(page) {
  return [...proseOf(page).matchAll(/^#+ (.+)$/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );
}

/** The words of a `kumi` line that name no subcommand or flag of it. */
function unknownWords(words) {
  let command = program;
  const flags = program.options.map(({ long }) => long);
  return words.filter((word) => {
    if (word.startsWith("--")) return !flags.includes(word);
    if (command.commands.length === 0) return false;
    const inner = command.commands.find((it) => [it.name(), ...it.aliases()].includes(word));
    command = inner ?? command;
    flags.push(...command.options.map(({ long }) => long));
    return !inner;
  });
}

const resolves = ({ file, anchor }) => existsSync(file) && (!anchor || anchorsOf(file).includes(anchor));

describe.each(PAGES)("%s", (page) => {
  test("links only to files and headings that exist", () => {
    expect(linksOf(page).filter((link) => !resolves(link))).toEqual([]);
  });

  test("names only paths that exist", () => {
    const fromRoot = read(page).match(FROM_ROOT) ?? [];
    const fromSrc = (read(page).match(FROM_SRC) ?? []).map((path) => join("src", path));
    // An example's page names paths in its own folder, and in its team's workspace.
    const roots = [".", dirname(page), join(dirname(page), "files")];
    const exists = (path) => roots.some((root) => existsSync(join(root, path)));
    expect([...fromRoot, ...fromSrc].filter((path) => !exists(path))).toEqual([]);
  });

  test("finds each name in the file that it is said to be in", () => {
    const claims = [...proseOf(page).matchAll(/`(\w+)`\s+in\s+`([a-z/-]+\.ts)`/g)];
    const source = (path) => read(existsSync(path) ? path : join("src", path));
    const isFalse = ([, name, path]) => !new RegExp(`\\b${name}\\b`).test(source(path));
    expect(claims.filter(isFalse).map(([claim]) => claim)).toEqual([]);
  });

  test("uses only commands and flags that exist", () => {
    const scripts = codeBlocks(read(page)).filter(({ language }) => language === "sh");
    const lines = scripts.flatMap(({ text }) => [...text.replace(/"[^"]*"|#.*/g, "").matchAll(KUMI_LINE)]);
    expect(lines.flatMap(([, words]) => unknownWords(words.trim().split(/\s+/)))).toEqual([]);
  });
});

test("every page is listed in the README, the manual's index or the contributors' page", () => {
  const linked = ["README.md", "docs/README.md", "docs/contributing.md"]
    .flatMap(linksOf)
    .map(({ file }) => file);
  expect(MANUAL.filter((page) => !linked.includes(page))).toEqual([]);
});

test("the command's page lists every command", () => {
  const names = program.commands.map((command) => command.name());
  expect(names.filter((name) => !new RegExp(`\`${name}[ \`]`).test(read("docs/cli.md")))).toEqual([]);
});

const samples = PAGES.flatMap((page) =>
  codeBlocks(read(page))
    .filter(({ language }) => language === "yaml")
    .map(({ text, file }, index) => ({ page, number: index + 1, text, kind: basename(file ?? page) })),
);

/** A sample is a team file, unless its first line names another kind of file or its page is about one. */
const OTHER_KINDS = {
  "script.yaml": Script,
  "scripted-model.md": Script,
  "case.yaml": CaseFile,
  "evals.md": CaseFile,
};

// Every key of a team file or a script is optional, so a sample of one key is a whole file too.
test.each(samples)("YAML sample $number of $page is valid", ({ text, kind }) => {
  const schema = OTHER_KINDS[kind];
  expect(() => (schema ? schema.parse(parse(text)) : parseTeamFile(text))).not.toThrow();
});
