import * as z from "zod";
import { HOUR, KB, MB, MINUTE, SECOND } from "../util/limits.ts";
import type { WorkspaceAccess } from "./permissions.ts";
import { Credential, UrlTemplate } from "./secrets.ts";

/** What a workspace may hold. */
export const WORKSPACE_LIMITS = {
  /** The largest request body that every Cloudflare plan accepts. A file moves one chunk at a time. */
  fileBytes: 100 * MB,
  /** A file that is held in memory whole, to edit it or for the interpreter. An object has 128 MB. */
  wholeFileBytes: 25 * MB,
  /** How long the contents of an upload or download that was abandoned are kept. */
  transferMs: HOUR,
  /** An object holds 10 GB, and a full one cannot even delete. */
  storedBytes: 5 * 1024 * MB,
  /** Files and directories in one worktree. Entering a worktree copies their list in one transaction. */
  entries: 50_000,
  pathCharacters: 1024,
  /** Links followed for one path, as on Linux. More is a loop. */
  linkHops: 40,
  /** Each holds its own list of entries. */
  openWorktrees: 100,
  /** Records of closed worktrees that are kept for the list. */
  closedWorktrees: 1000,
  /** The latest erased layers are remembered, so that a late call cannot create one of them again. */
  erasedLayers: 10_000,
  /** A row holds 2 MB. Stored files depend on this value. */
  chunkBytes: MB,
  /** A call is repeated within seconds of a crash, so only the latest receipts matter. */
  receipts: 10_000,
  /** A line merge holds three versions, split into lines. Larger files merge as a whole. */
  diffBytes: 4 * MB,
  /** A diff takes time in the square of the changed lines. Past this, the file counts as rewritten. */
  diffEdits: 5000,
  /** Each line is a string in memory. A file with more merges as a whole. */
  diffLines: 200_000,
  /** Lines compared in one merge of any number of files: about a second, for which the object does nothing else. */
  diffComparisons: 10_000_000,
  /** The latest reads that are remembered, so that a write from an outdated one can be refused. */
  reads: 50_000,
  /** Reads remembered from one command. One that reads more files is a search, and each costs a row. */
  readsPerCommand: 200,
  /** Paths named in one message. */
  listedPaths: 50,
} as const;

/** What one shell command or script may use. */
export const RUN_LIMITS = {
  /** A member waits for a foreground run, and reads no mail meanwhile. */
  foregroundMs: MINUTE,
  /** An alarm, which drives a background run, lasts 15 minutes at most. */
  backgroundMs: 10 * MINUTE,
  /** Processor time of one script, which only Cloudflare itself enforces. */
  scriptCpuMs: 30 * SECOND,
  /** The shell shares 128 MB with its neighbours, and keeps several copies of a value. */
  stringBytes: 10 * MB,
  liveBytes: 48 * MB,
  /** Input to a command such as `tr`, which holds about 32 times as much. */
  rewrittenBytes: 2 * MB,
  /** The interpreter shares one thread with the team's other file work. */
  commands: 50_000,
  /** Lines or records that one command may loop over: about a file of `stringBytes`. */
  iterations: 500_000,
  /** Cloudflare's limit on the Dynamic Workers that one object has in flight. Further scripts wait. */
  scriptsAtOnce: 10,
  /** A script and all that it imports are compiled at once. */
  modules: 500,
  moduleBytes: 5 * MB,
  /** Contents sent ahead, in one call, to a script that uses synchronous `fs`. */
  mirroredBytes: 16 * MB,
} as const;

/** git works in memory, beside everything else in the object. */
export const GIT_LIMITS = {
  /** One download. The whole pack is held while it is indexed. */
  packBytes: 20 * MB,
  checkoutBytes: 200 * MB,
  checkoutFiles: 20_000,
  /** Commits that one `git log` or one search for an ancestor reads. */
  commits: 10_000,
  requestMs: 2 * MINUTE,
  /** Of one `git diff`, `show` or `log`. */
  outputCharacters: 4096 * KB,
} as const;

/** Remotes that the shell's git may use, by URL prefix. */
export const GitRemote = z.strictObject({ url: UrlTemplate, token: Credential.optional() });
export type GitRemote = z.infer<typeof GitRemote>;

/** The name by which callers may ask for the worktree that is always there. */
export const MAIN_WORKTREE = "main";

/** Where the files of the team's skills and plugins appear. */
export const SKILLS_FOLDER = ".skills";

/** The name of the folder that holds a worktree's copy on a runner. File tools know absolute paths by it. */
export const WORKING_COPY_FOLDER = "kumi-workspace";
const WORKING_COPY = new RegExp(`^/(?:[^/]+/)+?${WORKING_COPY_FOLDER}(?:/|$)`);

/** Turns an absolute path that a runner's command printed into a path from the workspace's root. Others stay as they are. */
export function fromWorkingCopy(path: string): string {
  return path.replace(WORKING_COPY, "/");
}

/** A private copy of the team's files. */
export const WorktreeRecord = z
  .object({
    name: z.string(),
    status: z.enum(["active", "merged", "kept", "removed"]),
    task_id: z.string().nullable(),
    created_by: z.string(),
    created_at: z.string(),
    updated_at: z.string(),
  })
  .meta({ id: "Worktree" });
export type WorktreeRecord = z.infer<typeof WorktreeRecord>;

export const FileRecord = z
  .object({
    path: z.string(),
    size: z.number().describe("In bytes."),
    created_at: z
      .string()
      .nullable()
      .describe("A rewrite keeps it. Null for a file that release 0.1.0 stored."),
    modified_at: z.string(),
    etag: z.string().describe("The git blob id of its contents, in double quotes. Send it as If-Match."),
  })
  .meta({ id: "File" });
export type FileRecord = z.infer<typeof FileRecord>;

/**
 * Names one thread's own files under `workspace: per_thread`, which lie over the team's. Team gives each thread a new
 * number, so a thread that is deleted and used again starts afresh.
 */
export type Layer = number;

export interface InLayer {
  /** Without one, the call works in the team's own files. */
  layer?: Layer | undefined;
}

/** Names one set of files. No worktree means the main one. */
export interface TreeAddress extends InLayer {
  worktree?: string | null;
  /** A snapshot to read, in place of a worktree. */
  snapshot?: string;
}

/** Where a call works, and with what rights. */
export interface Place extends TreeAddress {
  access: WorkspaceAccess;
  /** Names one member in one job. A write is refused if the file has changed since this reader read it. */
  reader?: string;
  /** What the call sees under `.skills/`. */
  bundles?: TeamBundles;
}

export function readerOf({ job, profile }: { job: { id: string }; profile: { name: string } }): string {
  return `${job.id} ${profile.name}`;
}

/** The names of a team's skills and plugins, and whose they are. */
export interface TeamBundles {
  tenant: string;
  skills: string[];
  plugins: string[];
}

/** Stored bytes. `hash` is the id that git gives them. */
export interface Content {
  hash: string;
  size: number;
}

export function etagOf({ hash }: Pick<Content, "hash">): string {
  return `"${hash}"`;
}
