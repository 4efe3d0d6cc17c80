import { existsSync, readdirSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { basename, delimiter, dirname, isAbsolute, join } from "node:path";

/** Decides what a command sees of the runner's machine: its programs, but none of its owner's files or variables. */

/** Worth telling a model about. Every machine has bash and the usual small tools. */
const NOTABLE_PROGRAMS = `
  git node npm npx pnpm yarn bun deno python3 pip uv ruby go cargo java mvn gradle dotnet php make cmake gcc g++
  curl wget jq rg sqlite3 psql zip unzip pandoc pdftotext soffice ffmpeg convert chromium`
  .trim()
  .split(/\s+/);

/** Folders at the root that hold the system's programs. Every other one is hidden. */
const SYSTEM_FOLDERS =
  /^(bin|sbin|usr|lib\w*|etc|opt|nix|snap|proc|sys|dev|System|Library|Applications|private)$/;

/** Secrets among those, which a runner that is started as root could otherwise read. */
const SYSTEM_SECRETS = [
  "/etc/shadow",
  "/etc/shadow-",
  "/etc/gshadow",
  "/etc/gshadow-",
  "/etc/ssh",
  "/etc/ssl/private",
];

/** The parts of a toolchain such as ~/.pyenv or ~/.cargo. Its other files may hold credentials. */
const TOOLCHAIN_PARTS = [
  "lib",
  "lib64",
  "libexec",
  "include",
  "versions",
  "version",
  "installs",
  "pyenv.d",
  "plugins",
  // Only git's templates, since the rest of ~/.local/share holds keyrings.
  "share/git-core",
];

/** Variables that name the certificates which this machine trusts. */
const CERTIFICATE_VARIABLES = [
  "SSL_CERT_FILE",
  "SSL_CERT_DIR",
  "NODE_EXTRA_CA_CERTS",
  "REQUESTS_CA_BUNDLE",
  "CURL_CA_BUNDLE",
  "GIT_SSL_CAINFO",
  "PIP_CERT",
];

export class Machine {
  /** The runner's own PATH, without the entries that belong to the folder in which it was started. */
  readonly #path = [
    ...new Set([...(process.env.PATH ?? "").split(delimiter), dirname(process.execPath)]),
  ].filter((folder) => isAbsolute(folder) && basename(folder) !== ".bin" && existsSync(folder));
  readonly #startedIn = process.cwd();

  get platform(): string {
    return `${process.platform === "darwin" ? "macOS" : "Linux"} ${process.arch}`;
  }

  programs(): string[] {
    return NOTABLE_PROGRAMS.filter((name) => this.#path.some((folder) => existsSync(join(folder, name))));
  }

  /** The only variables that a command gets from the runner's environment. */
  environment(): Record<string, string> {
    return { ...this.#settings(), PATH: this.#path.join(delimiter), LANG: "C.UTF-8" };
  }

  /** The paths that no command may read. `own` is the runner's folder, which holds other teams' files. */
  hiddenPaths(own: string): string[] {
    const atRoot = readdirSync("/", { withFileTypes: true })
      .filter((entry) => entry.isDirectory() && !SYSTEM_FOLDERS.test(entry.name))
      .map(({ name }) => `/${name}`);
    const startedIn = SYSTEM_FOLDERS.test(this.#startedIn.slice(1)) ? [] : [this.#startedIn];
    const all = [...atRoot, ...SYSTEM_SECRETS, homedir(), tmpdir(), ...startedIn, own];
    return outermost(all.filter((path) => path !== "/" && existsSync(path)));
  }

  /** What must stay readable among the hidden paths, for the programs on the PATH to work. */
  toolchainPaths(): string[] {
    const parts = this.#path.flatMap((folder) => {
      const prefix = dirname(folder);
      const isToolchain =
        /^(s?bin|shims)$/.test(basename(folder)) && ![homedir(), this.#startedIn].includes(prefix);
      return [folder, ...(isToolchain ? TOOLCHAIN_PARTS.map((part) => join(prefix, part)) : [])];
    });
    const isPrivate = (path: string): boolean =>
      [homedir(), this.#startedIn].some((it) => isInside(it, path));
    return [...parts, ...Object.values(this.#settings())].filter(
      (path) => existsSync(path) && !isPrivate(path),
    );
  }

  /** Variables whose values are paths that programs need. */
  #settings(): Record<string, string> {
    const rustup = process.env.RUSTUP_HOME ?? join(homedir(), ".rustup");
    const given = CERTIFICATE_VARIABLES.map((name) => [name, process.env[name] ?? ""]);
    return Object.fromEntries(
      [...given, ["RUSTUP_HOME", rustup]].filter(([, path = ""]) => existsSync(path)),
    );
  }
}

export function isInside(path: string, folder: string): boolean {
  return `${path}/`.startsWith(`${folder.replace(/\/$/, "")}/`);
}

/** Each path costs the sandbox a mount, so those inside another are dropped. */
export function outermost(paths: string[]): string[] {
  const distinct = [...new Set(paths)];
  return distinct.filter((path) => !distinct.some((other) => other !== path && isInside(path, other)));
}
