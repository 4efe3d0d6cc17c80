import type { Barrier, WorkspaceAccess } from "../records/permissions.ts";
import type { Denial } from "../records/rpc/workspace.ts";
import { matchesGlob, pathMatcher } from "../util/globs.ts";
import { isGitPath, resolvePath } from "../util/paths.ts";
import { oneLine } from "../util/text.ts";
import { FsError } from "./fs-error.ts";
import type { Version } from "./tree.ts";

/** A search over a denied directory is refused once for each file; the first few explain the rest. */
const NOTED_DENIALS = 5;
const QUOTED_COMMAND_CHARACTERS = 200;
const SEALED_HISTORY =
  "Some files here may not be read, and git's own files hold copies of them, so only git commands may touch those.";

interface PathBarrier extends Barrier {
  matches(path: string): boolean;
}

/** Enforces one call's WorkspaceAccess, and remembers what it refused. */
export class Guard {
  readonly access: WorkspaceAccess;
  readonly #signal: AbortSignal | undefined;
  readonly #noRead: PathBarrier[];
  readonly #noWrite: PathBarrier[];
  #denials: Denial[] = [];
  #isGit = false;

  /** Once `signal` aborts, everything is refused: that is what makes a stopped run harmless. */
  constructor(access: WorkspaceAccess, signal?: AbortSignal) {
    const compile = (barrier: Barrier): PathBarrier => ({
      ...barrier,
      matches: pathMatcher(barrier.pattern),
    });
    this.access = access;
    this.#signal = signal;
    this.#noRead = access.no_read.map(compile);
    this.#noWrite = access.no_write.map(compile);
  }

  get denials(): Denial[] {
    return [...this.#denials];
  }

  /** The same guard for git, which may use its own files, and itself checks what it shows from them. */
  forGit(): Guard {
    const guard = new Guard(this.access, this.#signal);
    guard.#denials = this.#denials;
    guard.#isGit = true;
    return guard;
  }

  checkRunning(): void {
    this.#signal?.throwIfAborted();
  }

  mayRead(path: string): boolean {
    return this.#whyUnreadable(path) === undefined;
  }

  checkRead(path: string): void {
    const reason = this.#whyUnreadable(path);
    if (reason !== undefined) throw this.deny("read", `Reading ${path} is denied. ${reason}`);
  }

  checkWrite(path: string, kind: Version["kind"]): void {
    this.checkRunning();
    const barrier = this.#noWrite.find((candidate) => covers(candidate, path, kind));
    const reason = this.access.read_only ?? barrier?.reason ?? this.#whySealed(path);
    if (reason !== undefined) throw this.deny("write", `Changing ${path} is denied. ${reason}`);
  }

  checkCommand(words: string[]): void {
    const line = words.join(" ");
    const barrier = this.access.no_commands.find(({ pattern }) => matchesGlob(pattern, line));
    if (!barrier) return;
    const quoted = oneLine(line, QUOTED_COMMAND_CHARACTERS).replaceAll("\0", "…");
    throw this.deny("run", `Running \`${quoted}\` is denied. ${barrier.reason}`);
  }

  /** Records a denial for the call's result, and returns the error to throw. */
  deny(action: Denial["action"], message: string): FsError {
    const noted = this.#denials.filter((denial) => denial.action === action);
    const isNews = noted.length < NOTED_DENIALS && noted.every((denial) => denial.message !== message);
    if (isNews) this.#denials.push({ action, message });
    return new FsError("EACCES", message);
  }

  #whyUnreadable(path: string): string | undefined {
    if (this.#isGit && isGitPath(path)) return undefined;
    return this.#noRead.find(({ matches }) => matches(path))?.reason ?? this.#whySealed(path);
  }

  #whySealed(path: string): string | undefined {
    return this.#noRead.length > 0 && !this.#isGit && isGitPath(path) ? SEALED_HISTORY : undefined;
  }
}

function covers(barrier: PathBarrier, path: string, kind: Version["kind"]): boolean {
  if (barrier.matches(path)) return true;
  if (kind === "file" || path === "") return false;
  if (barrier.matches(`${path}/`)) return true;
  // A link in place of a directory would put files of its maker's choosing at the paths below it.
  return kind === "link" && resolvePath("", barrier.pattern).startsWith(`${path}/`);
}
