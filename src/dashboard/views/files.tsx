import type { JSX } from "preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import { fileSize } from "../format.ts";
import { SHOWN } from "../limits.ts";
import { useLoading, usePaging } from "../state/loading.ts";
import { useScope } from "../state/scope.ts";
import { Card, Choice, Empty, When } from "../ui/basics.tsx";
import { Loaded, Paged } from "../ui/loaded.tsx";
import type { ViewProps } from "./list.ts";

/** No SVG: opened in a tab of its own, it would be a page on this origin. */
const IMAGE_ENDING = /\.(png|jpe?g|gif|webp)$/i;

interface Contents {
  blob: Blob;
  /** Null for what is not text, or is too long to draw. */
  text: string | null;
}

export function Files({ id }: ViewProps): JSX.Element {
  const { team, link } = useScope();
  const [chosenTree, setTree] = useState("");
  const worktree = chosenTree || undefined;
  const trees = useLoading(() => team.worktrees.list({ order: "desc", limit: SHOWN.choices }), {
    staleOn: /^worktree\./,
  });
  const open = trees.value?.data.filter(({ status }) => status === "active" || status === "kept") ?? [];
  const files = usePaging((page) => team.files.list({ ...page, worktree, limit: SHOWN.rows }), {
    staleOn: /^(tool\.finished|runtime_task\.|worktree\.)/,
    inputs: [worktree],
  });
  const modified = files.value?.find(({ path }) => path === id)?.modified_at;
  const empty = (
    <Empty title="No files yet">
      Members write here. Add your own with <code>kumi files push</code>.
    </Empty>
  );
  const treeChoice = (open.length > 0 || worktree) && (
    <Choice
      label="Worktree"
      value={chosenTree}
      options={["", ...open.map(({ name }) => name)]}
      name={(name) => name || "main"}
      onChoose={setTree}
    />
  );
  return (
    <>
      <h1>Files</h1>
      <div class={id === undefined ? "" : "columns list-first"}>
        <Card title="Workspace" aside={treeChoice}>
          <Paged from={files} empty={empty}>
            {(rows) => (
              <ul class="rows">
                {rows.map(({ path, size, modified_at }) => (
                  <li key={path}>
                    <a class="row" href={link("files", path)} aria-current={path === id}>
                      <span class="grow">{path}</span>
                      <span class="muted">{fileSize(size)}</span>
                      {id === undefined && <When at={modified_at} />}
                    </a>
                  </li>
                ))}
              </ul>
            )}
          </Paged>
        </Card>
        {id !== undefined && <File key={`${worktree}/${modified}/${id}`} path={id} worktree={worktree} />}
      </div>
    </>
  );
}

async function contentsOf(response: Response): Promise<Contents> {
  // Whatever type the server gave, a browser that is pointed at this blob only downloads it.
  const blob = new Blob([await response.arrayBuffer()], { type: "application/octet-stream" });
  if (blob.size > SHOWN.textFileBytes) return { blob, text: null };
  const text = await blob.text();
  return { blob, text: text.includes("\0") ? null : text };
}

function File({ path, worktree }: { path: string; worktree?: string }): JSX.Element {
  const { team } = useScope();
  const file = useLoading(async () => contentsOf(await team.files.read(path, { worktree })));
  const blob = file.value?.blob;
  const url = useMemo(() => blob && URL.createObjectURL(blob), [blob]);
  useEffect(() => () => url && URL.revokeObjectURL(url), [url]);
  const download = url && (
    <a href={url} download={path.split("/").at(-1)}>
      Download
    </a>
  );
  const preview = ({ text }: Contents): JSX.Element => {
    if (IMAGE_ENDING.test(path)) return <img class="picture" src={url} alt={path} />;
    if (text) return <div class="text code">{text}</div>;
    if (text === "") return <p class="muted">This file is empty.</p>;
    return <Empty title="No preview">This file is not text, or is too large to show. Download it.</Empty>;
  };
  return (
    <Card title={path} aside={download}>
      <Loaded from={file}>{preview}</Loaded>
    </Card>
  );
}
