import type { JSX } from "preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import type { FileRecord, TeamClient } from "../../../client/index.ts";
import { encodingOf } from "../../../util/encoding.ts";
import { fileSize, reveal } from "../../format.ts";
import { SHOWN } from "../../limits.ts";
import { type LoadOptions, useLoading } from "../../state/loading.ts";
import { go, linkWith } from "../../state/route.ts";
import { useScope } from "../../state/scope.ts";
import { ActionButton } from "../../ui/actions.tsx";
import { Card, Empty, When } from "../../ui/basics.tsx";
import { Loaded } from "../../ui/loaded.tsx";
import { Markdown } from "../../ui/markdown.tsx";
import { download, inertBlob } from "../../ui/transfer.tsx";
import { folderOf, listFiles, type Place } from "./workspace.ts";

/** When to read files again: after any call, which may change any file, and by polling, for writes through the API. */
export const FILE_RELOADS: LoadOptions<unknown> = {
  staleOn: /^(tool\.finished|runtime_task\.|worktree\.)/,
  isPolled: true,
};

/** SVG is left out, because one that is opened in a tab of its own could run scripts on this origin. */
const IMAGE_ENDING = /\.(png|jpe?g|gif|webp)$/i;
const MARKDOWN_ENDING = /\.(md|markdown)$/i;

/** Neither `picture` nor `text` is set for a file that cannot be shown. */
interface Contents {
  record: FileRecord;
  picture?: Blob;
  text?: string;
}

/** Null if there is no such file. Its bytes are read only if they can be shown, and have changed. */
async function readContents(
  team: TeamClient,
  path: string,
  place: Place,
  known?: Contents | null,
): Promise<Contents | null> {
  const record = (await listFiles(team, place, path)).items.find((file) => file.path === path);
  if (!record) return null;
  if (record.etag === known?.record.etag) return { ...known, record };
  const isPicture = IMAGE_ENDING.test(path);
  if (record.size > (isPicture ? SHOWN.pictureBytes : SHOWN.textFileBytes)) return { record };
  const response = await team.files.read(path, place);
  if (isPicture) return { record, picture: inertBlob(await response.blob()) };
  const bytes = new Uint8Array(await response.arrayBuffer());
  const text = new TextDecoder(encodingOf(bytes)).decode(bytes);
  return text.includes("\0") ? { record } : { record, text };
}

export function Preview({ path, place }: { path: string; place: Place }): JSX.Element {
  const { team } = useScope();
  const contents = useLoading<Contents | null>(
    (known) => readContents(team, path, place, known),
    FILE_RELOADS,
  );
  const [showsSource, setShowsSource] = useState(false);
  const isMarkdown = MARKDOWN_ENDING.test(path);
  const name = path.slice(folderOf(path).length);
  const record = contents.value?.record;

  const remove = async (): Promise<void> => {
    await team.files.delete(path, { ...place, ifMatch: record?.etag });
    go(linkWith({ id: folderOf(path) }));
  };
  const controls = record && (
    <div class="buttons">
      {isMarkdown && (
        <button type="button" aria-pressed={showsSource} onClick={() => setShowsSource(!showsSource)}>
          Source
        </button>
      )}
      <ActionButton
        needs="read"
        work={async () => download(name, await (await team.files.read(path, place)).blob())}
      >
        Download
      </ActionButton>
      <ActionButton needs="write" tone="danger" confirm={`Delete ${path}?`} work={remove}>
        Delete
      </ActionButton>
    </div>
  );
  const draw = (value: Contents | null): JSX.Element => {
    if (!value) return <Empty title="No such file">It may have been deleted or moved.</Empty>;
    const { picture, text } = value;
    if (picture) return <Picture picture={picture} name={name} />;
    if (text === "") return <p class="muted">This file is empty.</p>;
    if (!text)
      return <Empty title="No preview">This file is not text, or is too large to show. Download it.</Empty>;
    return isMarkdown && !showsSource ? <Markdown>{text}</Markdown> : <div class="text code">{text}</div>;
  };
  return (
    <Card title={reveal(name)} aside={controls} tone="preview">
      {record && (
        <p class="muted">
          {fileSize(record.size)}, changed <When at={record.modified_at} />
        </p>
      )}
      <Loaded from={contents}>{draw}</Loaded>
    </Card>
  );
}

function Picture({ picture, name }: { picture: Blob; name: string }): JSX.Element {
  const url = useMemo(() => URL.createObjectURL(picture), [picture]);
  useEffect(() => () => URL.revokeObjectURL(url), [url]);
  return <img class="picture" src={url} alt={name} />;
}
