import type { RunnerRecord } from "../../records/runners.ts";
import { GIT_COMMANDS, SHELL_COMMANDS } from "../../records/shell.ts";
import type { TeamConfig } from "../../records/team-file/config.ts";
import { sandboxOf } from "../../records/team-file/runner.ts";
import { clip } from "../../util/text.ts";

/** What a model is told of `bash`: where it runs, what it has, and what it can reach. */

/** Every model call pays for these lists, and a refusal names what is missing from them. */
const LIST_CHARACTERS = 1000;

/** Commands that the description leaves out, since they are part of bash or another name for one that it lists. */
const UNLISTED = "alias bash clear echo egrep false fgrep help history printf pwd sh time true unalias".split(
  " ",
);
const REMOTE_COMMANDS = ["clone", "fetch", "pull", "push", "remote"];

const PUSHING = "A line with git push usually waits for a person's approval, so give it a call of its own.";

export function interpreterDescription(remotes: TeamConfig["git"]): string {
  const gitCommands = GIT_COMMANDS.filter((name) => remotes.length > 0 || !REMOTE_COMMANDS.includes(name));
  return `Runs a bash line in the team's workspace. Each call starts at its root, /, with fresh variables; only files last.

It is an interpreter with no processes or network: there is no npm, node, python, make or curl, and nothing can be installed. Never report the result of something that did not run. Besides bash's syntax and builtins it has these, with their common options:
${SHELL_COMMANDS.filter((name) => !UNLISTED.includes(name)).join(" ")}

js FILE [ARG...] and js -e CODE run JavaScript or TypeScript as run_js does, if the deployment has that. js --test [PATH...] runs node:test files.

git has: ${gitCommands.join(" ")}. ${remotesInWords(remotes)}`;
}

/** `runners` are those of the member's pool. What is installed is known only once one has connected. */
export function runnerDescription(config: TeamConfig, runners: RunnerRecord[]): string {
  const online = runners.filter(({ status }) => status === "online");
  const [first, ...others] = online.length > 0 ? online : runners.slice(-1);
  const programs = first?.programs.filter((name) => others.every((other) => other.programs.includes(name)));
  const installed = programs?.length
    ? `Installed, besides the usual tools: ${programs.join(" ")}.`
    : "See what is installed with command -v.";
  const { allow } = config.network;
  const hosts = allow.includes("*") ? "any public host" : `only these hosts: ${listed(allow)}`;
  const network =
    allow.length > 0 ? `The network reaches ${hosts}.` : "There is no network, so nothing can be downloaded.";
  const { local_paths } = sandboxOf(config);
  const local = `, except new ones that match ${listed(local_paths)}: those last too, but only commands see them, and each worktree has its own`;
  return `Runs a bash line on real ${first?.platform ?? "Linux"}, in a sandbox. Each call starts at the root of the team's workspace, with fresh variables. Processes that it started, and /tmp, end with it. ${installed} You cannot install system packages: install into the project, a venv or $HOME.

Files in the workspace are the ones that your file tools and teammates see${local_paths.length > 0 ? local : ""}.

${network} ${remotesInWords(config.git)}`;
}

function remotesInWords(remotes: TeamConfig["git"]): string {
  if (remotes.length === 0) return "The team has no git remotes.";
  const urls = listed(remotes.map(({ url }) => url));
  return `git reaches the team's remotes, and credentials are added for you: ${urls} (each is a repository, or a prefix of some). ${PUSHING}`;
}

function listed(items: string[]): string {
  return clip(items.join(", "), LIST_CHARACTERS);
}
