import type { JSX } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { FileRecord, TeamClient } from "../../../client/index.ts";
import { counted, fileSize, reveal, threadName } from "../../format.ts";
import { FILES_READ, SHOWN } from "../../limits.ts";
import { useRight } from "../../state/account.ts";
import { useAction } from "../../state/action.ts";
import { hasCode, type Listing } from "../../state/api.ts";
import { useLoading } from "../../state/loading.ts";
import { linkWith, useChoice } from "../../state/route.ts";
import { useScope } from "../../state/scope.ts";
import { Card, Empty, Heading, When } from "../../ui/basics.tsx";
import { Choice, Search } from "../../ui/fields.tsx";
import { Failure, Loaded } from "../../ui/loaded.tsx";
import { type ChosenFile, DropZone, FileButton } from "../../ui/transfer.tsx";
import type { ViewProps } from "../list.ts";
import { FILE_RELOADS, Preview } from "./preview.tsx";
import {
  entriesIn,
  folderOf,
  hasFilesPerThread,
  isInGit,
  listFiles,
  type Place,
  searchFiles,
} from "./workspace.ts";

/** `id` is a file, or a folder if it ends in a slash. */
export function Files({ id = "" }: ViewProps): JSX.Element {
  const { team } = useScope();
  const record = useLoading(() => team.get(), { staleOn: /^team\./ });
  return (
    <Loaded from={record}>{(value) => <Browser id={id} isPerThread={hasFilesPerThread(value)} />}</Loaded>
  );
}

function Browser({ id, isPerThread }: { id: string; isPerThread: boolean }): JSX.Element {
  const scope = useScope();
  const { team } = scope;
  const [worktree] = useChoice("worktree");
  const [search, setSearch] = useChoice("q");
  const thread = isPerThread ? scope.thread : undefined;
  const place = { thread, worktree: worktree || undefined };
  // A search covers every folder.
  const folder = search ? "" : folderOf(id);
  const listing = useLoading(() => listFiles(team, place, folder), {
    ...FILE_RELOADS,
    inputs: [thread, worktree, folder],
  });

  const uploading = useAction();
  const upload = async (files: Promise<ChosenFile[]>): Promise<void> =>
    uploading.run(async () => {
      for (const { path, file } of await files) await uploadFile(team, folder + path, file, place);
    });
  const onFiles = useRight("write") && !uploading.isBusy ? upload : undefined;

  const isFile = id !== folderOf(id);
  return (
    <DropZone onFiles={onFiles}>
      <Heading title="Files">
        <WorktreeChoice thread={thread} />
        {uploading.isBusy && <span role="status">Uploading…</span>}
        {onFiles && <FileButton onFiles={onFiles}>Upload</FileButton>}
      </Heading>
      {isPerThread && (
        <p class="muted">
          {thread === undefined
            ? "These are the team's files, from which each thread starts. Choose a thread to see what its members wrote."
            : `These are the files of the thread ${threadName(thread)}. No other thread sees its changes.`}
        </p>
      )}
      <Failure error={uploading.error} />
      <div class={isFile ? "columns list-first" : ""}>
        <Card title="Workspace" aside={<Search label="Search files" value={search} onInput={setSearch} />}>
          <Breadcrumbs folder={folder} />
          <Loaded from={listing}>{(value) => <Entries listing={value} {...{ folder, search, id }} />}</Loaded>
        </Card>
        {isFile && <Preview key={JSON.stringify([id, place])} path={id} place={place} />}
      </div>
    </DropZone>
  );
}

/** Asks before it replaces a file. */
async function uploadFile(team: TeamClient, path: string, file: File, place: Place): Promise<void> {
  try {
    await team.files.write(path, file, { ...place, ifNoneMatch: "*" });
  } catch (error) {
    if (!hasCode(error, "precondition_failed")) throw error;
    if (window.confirm(`${path} is already there. Replace it?`)) await team.files.write(path, file, place);
  }
}

function WorktreeChoice({ thread }: { thread?: string }): JSX.Element | null {
  const { team } = useScope();
  const [worktree, setWorktree] = useChoice("worktree");
  const trees = useLoading(() => team.worktrees.list({ thread, order: "desc", limit: SHOWN.choices }), {
    staleOn: /^worktree\./,
  });
  const open = trees.value?.data.filter(({ status }) => status === "active" || status === "kept") ?? [];
  if (open.length === 0 && !worktree) return null;
  return (
    <Choice
      label="Worktree"
      value={worktree}
      options={["", ...open.map(({ name }) => name)]}
      name={(name) => name || "main"}
      onChoose={setWorktree}
    />
  );
}

function Breadcrumbs({ folder }: { folder: string }): JSX.Element | null {
  if (folder === "") return null;
  const names = folder.split("/").slice(0, -1);
  return (
    <div class="breadcrumbs">
      <a href={linkWith({ id: "", q: "" })}>All files</a>
      {names.map((name, depth) => (
        <a key={depth} href={linkWith({ id: `${names.slice(0, depth + 1).join("/")}/`, q: "" })}>
          {reveal(name)}
        </a>
      ))}
    </div>
  );
}

interface EntriesProps {
  listing: Listing<FileRecord>;
  folder: string;
  search: string;
  id: string;
}

function Entries({ listing: { items: files, isCut }, folder, search, id }: EntriesProps): JSX.Element {
  const entries = useMemo(
    () => (search ? searchFiles(files, search) : entriesIn(folder, files)),
    [files, folder, search],
  );
  const [most, setMost] = useState<number>(SHOWN.rows);
  if (entries.length === 0) {
    if (search) return <Empty title="No match">No file's path has all of those words.</Empty>;
    return (
      <Empty title="No files yet">
        What members write appears here, and so does what you upload or drop here.
      </Empty>
    );
  }
  return (
    <>
      <ul class="rows files">
        {entries.slice(0, most).map(({ path, size, modified_at }) => (
          <li key={path}>
            <a class="row" href={linkWith({ id: path })} aria-current={path === id}>
              <span class={isInGit(path) ? "grow muted" : "grow"}>{reveal(path.slice(folder.length))}</span>
              <span class="muted">{fileSize(size)}</span>
              <When at={modified_at} />
            </a>
          </li>
        ))}
      </ul>
      {entries.length > most && (
        <button type="button" onClick={() => setMost(most + SHOWN.rows)}>
          Show more of {counted(entries.length, "item")}
        </button>
      )}
      {isCut && <p class="muted">Only the last {counted(FILES_READ, "file")} to be made here are listed.</p>}
    </>
  );
}
