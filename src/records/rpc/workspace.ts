/** What the Worker and Teammates ask of a Workspace object, and what it answers. */
import type { Result } from "../../util/errors.ts";
import type { MediaBlock } from "../messages.ts";
import type { Page, PageQuery } from "../page.ts";
import type { WorkspaceAccess } from "../permissions.ts";
import type {
  Content,
  FileRecord,
  GitRemote,
  InLayer,
  Layer,
  Place,
  TreeAddress,
  WorktreeRecord,
} from "../workspace.ts";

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
