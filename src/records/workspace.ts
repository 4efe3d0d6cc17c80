import * as z from "zod";
import type { Result } from "../util/errors.ts";
import { HOUR, KB, MB, MINUTE, SECOND } from "../util/limits.ts";
import type { MediaBlock } from "./messages.ts";
import type { Page, PageQuery } from "./page.ts";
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

/** A change that is applied once for each `call_id`: a repeat gets the first answer. */
export interface Once {
  call_id?: string;
}

export interface FileRequest extends Place {
  path: string;
}

/** The values of the HTTP headers If-Match and If-None-Match. */
export interface Preconditions {
  if_match?: string;
  if_none_match?: string;
}

/** Stored bytes. `hash` is the id that git gives them. */
export interface Content {
  hash: string;
  size: number;
}

export function etagOf({ hash }: Pick<Content, "hash">): string {
  return `"${hash}"`;
}

/** What a write stores: these bytes, or the chunks that were sent under an upload's id. */
export type FileBody = { bytes: Uint8Array } | { upload: string; size: number };

export type FileWrite = FileRequest & Once & Preconditions;

export interface SavedFile {
  file: FileRecord;
  created: boolean;
  /** What the writer should know, such as that someone had deleted the file since it read it. */
  notes: string[];
}

/** The start of a download. Its contents stay readable until the last chunk, even if the file changes. */
export interface Download {
  id: string;
  content: Content;
  first: Uint8Array;
}

export interface LineRange {
  /** The first line, counted from 1. */
  offset?: number;
  limit?: number;
}

/** A file as a model may be shown it. */
export type FileView = { path: string; size: number } & (
  | { kind: "media"; media: MediaBlock }
  | {
      kind: "text";
      text: string;
      first: number;
      last: number;
      lines: number;
      /** False if some bytes could not be decoded. */
      is_exact: boolean;
      /** Whether less is shown than was asked for, because the file is long. */
      is_cut: boolean;
      /** Whether the file has changed since this reader last read it. */
      has_changed: boolean;
    }
);

export interface Attachment {
  path: string;
  size: number;
  media: MediaBlock | null;
  /** Null unless the file is UTF-8, and short enough to show whole. */
  text: string | null;
}

export interface TextEdit {
  old_text: string;
  new_text: string;
}

export interface EditedFile {
  path: string;
  /** The line on which `old_text` began. */
  line: number;
  /** Whether the file had changed since this reader last read it. */
  has_changed: boolean;
}

export interface RunRequest extends Place {
  timeout_ms: number;
  /**
   * The run stops when this settles. The caller resolves it to stop the run, and it rejects by itself
   * if the caller dies, so that no run outlives whoever waits for it.
   */
  untilStopped(): Promise<void>;
}

export interface ShellRequest extends RunRequest {
  command: string;
  /** With their secrets resolved. Used for this call only. */
  remotes: GitRemote[];
  /** The name on commits, unless the repository sets one. */
  author: string;
}

export interface RunOutcome {
  ending: "exited" | "timed_out" | "stopped";
  exit_code: number;
  stdout: string;
  stderr: string;
  /** What the access refused. A command may hide that, or go on regardless. */
  denials: Denial[];
}

export interface Denial {
  action: "read" | "write" | "run";
  message: string;
}

export interface WorktreeEntry extends Once, InLayer {
  name: string;
  task_id: string | null;
  member: string;
}

export interface WorktreeClosing extends Once, InLayer {
  name: string;
  action: "merge" | "keep" | "remove";
  force: boolean;
  /** The name on a merge commit, if one is needed. */
  member: string;
  reader?: Place["reader"];
  access: WorkspaceAccess;
}

export interface MergeConflict {
  path: string;
  /** What happened, and how to settle it. */
  advice: string;
}

export interface WorktreeClosed {
  /** Still open if there are conflicts. */
  worktree: WorktreeRecord;
  /** How many files were merged, kept or thrown away. */
  changed: number;
  /** The first of them. */
  paths: string[];
  conflicts: MergeConflict[];
  /** What became of commits made in the worktree. */
  notes: string[];
}

/** The part of a Workspace object that reads and writes single files. */
export interface FilesApi {
  /** Refuses a file that is too large to hold whole. `downloadFile` streams any. */
  readFile(request: FileRequest): Promise<Result<Uint8Array>>;
  startDownload(request: FileRequest): Promise<Result<Download>>;
  readChunk(download: Omit<Download, "first">, seq: number): Promise<Result<Uint8Array>>;
  /** Frees the contents of a download that will not be finished. */
  abandonDownload(id: string): Promise<Result<null>>;
  /** Safe to repeat. Every chunk but the last is full. `uploadFile` streams a file this way. */
  writeChunk(upload: string, seq: number, bytes: Uint8Array): Promise<Result<null>>;
  discardUpload(upload: string): Promise<Result<null>>;
  /** Makes missing directories. */
  writeFile(request: FileWrite & FileBody): Promise<Result<SavedFile>>;
  deleteFile(request: FileRequest & Preconditions): Promise<Result<null>>;
  listFiles(query: PageQuery & TreeAddress & { prefix?: string }): Promise<Result<Page<FileRecord>>>;
  viewFile(request: FileRequest & LineRange): Promise<Result<FileView>>;
  /** Replaces the one occurrence of `old_text`. */
  editFile(request: FileRequest & Once & TextEdit): Promise<Result<EditedFile>>;
  /** From the main worktree. Refuses a file that is missing, too large or not what its name says. */
  readAttachment(
    path: string,
    access: WorkspaceAccess,
    place?: Pick<Place, "layer" | "reader">,
  ): Promise<Result<Attachment>>;
  /** Keeps the main worktree's files as they are now, under a name. Both are safe to repeat. */
  keepSnapshot(name: string, layer: Layer | undefined): Promise<Result<null>>;
  dropSnapshot(name: string): Promise<Result<null>>;
}

/** What the Worker and Teammates ask of a Workspace object. */
export interface WorkspaceApi extends FilesApi {
  runShell(request: ShellRequest): Promise<Result<RunOutcome>>;
  /** Runs an ES module as if it were a file at the root. */
  runScript(request: RunRequest & { code: string }): Promise<Result<RunOutcome>>;

  enterWorktree(entry: WorktreeEntry): Promise<Result<{ worktree: WorktreeRecord; created: boolean }>>;
  /** Merging or removing a worktree stops the runs in it. */
  closeWorktree(closing: WorktreeClosing): Promise<Result<WorktreeClosed>>;
  listWorktrees(query: PageQuery & InLayer): Promise<Result<Page<WorktreeRecord>>>;

  /** Removes a thread's files, worktrees and snapshots, and their copies on runners. Safe to repeat. */
  eraseLayer(layer: Layer): Promise<void>;
  /** Removes everything and stops every run. Safe to repeat, and the object stays usable. */
  erase(): Promise<void>;
}
