// Finds the programs that some tests need, and fetches those that are missing.
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";

const IS_LINUX = process.platform === "linux";
const IS_ROOT = process.getuid?.() === 0;
/** Where micromamba puts what it fetches. The launcher keeps Node beside it. */
const FETCHED = join(homedir(), ".cache", "kumi", "test-programs");
const PLAYWRIGHT = join(import.meta.dirname, "..", "test", "node_modules", "playwright-core", "cli.js");

interface Program {
  /** A command that succeeds, and whose output matches `says`, when the program is usable. */
  probe: string[];
  says?: RegExp;
  debian: string;
  conda?: string;
}

export interface Need {
  name: string;
  programs: Program[];
  /** The test files that cannot run without it. */
  tests: string[];
}

const program = (command: string, name = command, flag = "--version"): Program => ({
  probe: [command, flag],
  debian: name,
  conda: name,
});
const gnu = (command: string, name = command): Program => ({ ...program(command, name), says: /GNU/ });
/** Not fetched from conda-forge, whose util-linux pins an older Python and would make the whole install fail. */
const fromUtilLinux = (...probe: string[]): Program => ({ probe, debian: "util-linux" });

const BROWSER: Program = {
  probe: [process.execPath, join(import.meta.dirname, "..", "test", "support", "chromium.ts")],
  debian: "chromium-headless-shell",
};
/** Runs a real sandbox, because an installed bubblewrap fails where the system forbids user namespaces. */
const BUBBLEWRAP: Program = {
  ...program("bwrap", "bubblewrap"),
  probe: ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "true"],
};

const NEEDS: Need[] = [
  {
    name: "Chromium",
    programs: [BROWSER],
    tests: ["test/dashboard/*.node.test.ts", "test/**/*browser.node.test.ts"],
  },
  { name: "git", programs: [program("git")], tests: ["test/tools/git.node.test.ts"] },
  {
    name: "a runner's sandbox, with git, curl and Python",
    programs: [
      ...(IS_LINUX
        ? [BUBBLEWRAP, program("socat", "socat", "-V"), fromUtilLinux("setsid", "--version")]
        : []),
      program("rg", "ripgrep"),
      // The sandbox's library finds the programs above by running this one.
      { probe: ["which", "which"], debian: "debianutils", conda: "which" },
      program("git"),
      program("curl"),
      { ...program("python3"), conda: "python" },
    ],
    tests: [
      "test/runner/*.node.test.ts",
      "test/mcp/real.node.test.ts",
      "test/dashboard/dashboard.node.test.ts",
      "test/examples.node.test.ts",
    ],
  },
  {
    name: "the GNU programs that the interpreter is compared with",
    programs: [
      gnu("gawk"),
      gnu("sed"),
      gnu("grep"),
      gnu("find", "findutils"),
      gnu("date", "coreutils"),
      gnu("diff", "diffutils"),
      fromUtilLinux("rev"),
    ],
    tests: ["test/workspace/everyday.node.test.ts"],
  },
];

function isUsable({ probe: [command = "", ...args], says = /^/ }: Program): boolean {
  const { status, stdout } = spawnSync(command, args, { encoding: "utf8" });
  return status === 0 && says.test(stdout);
}

function unusable(programs: Program[]): Program[] {
  return programs.filter((each) => !isUsable(each));
}

function packagesOf(programs: Program[], source: "debian" | "conda"): string[] {
  return [...new Set(programs.flatMap((each) => each[source] ?? []))];
}

/** Runs an installer, and shows its errors once each, without stacks. The caller probes again to see if it worked. */
function run(command: string, ...args: string[]): void {
  const env = { ...process.env, DEBIAN_FRONTEND: "noninteractive" };
  const { stderr } = spawnSync(command, args, { env, encoding: "utf8", stdio: ["ignore", "ignore", "pipe"] });
  for (const line of new Set(stderr?.split("\n"))) if (!/^(\s+at |$)/.test(line)) console.error(line);
}

function has(command: string): boolean {
  return spawnSync(command, ["--version"]).status === 0;
}

function fetchFromDebian(programs: Program[]): void {
  const packages = packagesOf(programs, "debian");
  if (packages.length === 0 || !IS_ROOT || !has("apt-get")) return;
  console.error(`Installing ${packages.join(", ")} with apt-get.`);
  run("apt-get", "update", "-qq");
  run("apt-get", "install", "-y", "-qq", "--no-install-recommends", ...packages);
}

function fetchFromCondaForge(programs: Program[]): void {
  const packages = packagesOf(programs, "conda");
  if (packages.length === 0 || !has("micromamba")) return;
  console.error(`Fetching ${packages.join(", ")} from conda-forge into ${FETCHED}.`);
  const verb = existsSync(join(FETCHED, "conda-meta")) ? "install" : "create";
  run("micromamba", verb, "-y", "-p", FETCHED, "-c", "conda-forge", ...packages);
}

function fetchFromPlaywright(programs: Program[]): void {
  if (!programs.includes(BROWSER)) return;
  console.error("Fetching Playwright's build of Chromium.");
  run(process.execPath, PLAYWRIGHT, "install", "--no-shell", "chromium");
}

/** The one command that provides these programs. */
function remedyFor(programs: Program[]): string {
  if (programs.includes(BUBBLEWRAP) && has("bwrap")) {
    return "sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0";
  }
  if (IS_LINUX) return `sudo apt-get install ${packagesOf(programs, "debian").join(" ")}`;
  return programs.includes(BROWSER) ? "brew install --cask chromium" : "brew install micromamba";
}

/** Puts every program that it can on the PATH. Returns the needs that are still unmet. */
export function setUpPrograms(): (Need & { remedy: string })[] {
  // This comes first on the PATH, so that a fetched GNU program wins over the system's own.
  process.env.PATH = [join(FETCHED, "bin"), process.env.PATH].join(delimiter);
  let missing = unusable(NEEDS.flatMap(({ programs }) => programs));
  for (const fetchFrom of [fetchFromDebian, fetchFromCondaForge, fetchFromPlaywright]) {
    fetchFrom(missing);
    missing = unusable(missing);
  }
  return NEEDS.flatMap((need) => {
    const lacking = need.programs.filter((each) => missing.includes(each));
    return lacking.length > 0 ? [{ ...need, remedy: remedyFor(lacking) }] : [];
  });
}
