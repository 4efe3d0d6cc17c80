import type { JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { FILES_UPLOADED } from "../limits.ts";
import type { Parent } from "./basics.tsx";

/** Moving files between the page and the person's device. */

/** A file from the device. One from a dropped folder has that folder in its path. */
export interface ChosenFile {
  path: string;
  file: File;
}

/** Gets a promise, so that a folder which cannot be read fails within the caller's action. */
type OnFiles = (files: Promise<ChosenFile[]>) => void;

export function FileButton({ onFiles, children }: Parent & { onFiles: OnFiles }): JSX.Element {
  const input = useRef<HTMLInputElement>(null);
  const onChange = ({ currentTarget }: { currentTarget: HTMLInputElement }): void => {
    onFiles(Promise.resolve([...(currentTarget.files ?? [])].map((file) => ({ path: file.name, file }))));
    // Otherwise choosing the same file again would be no change.
    currentTarget.value = "";
  };
  return (
    <>
      <button type="button" onClick={() => input.current?.click()}>
        {children}
      </button>
      <input ref={input} type="file" multiple hidden onChange={onChange} />
    </>
  );
}

/**
 * Takes files and folders that are dropped anywhere on the page, and outlines its content while they are dragged.
 * Without `onFiles` it refuses them. A drop is never left to the browser, which would open the file instead.
 */
export function DropZone({ onFiles, children }: Parent & { onFiles?: OnFiles }): JSX.Element {
  const [isOver, setOver] = useState(false);
  useLayoutEffect(() => {
    const onDrag = (event: DragEvent): void => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      if (!onFiles) event.dataTransfer.dropEffect = "none";
      setOver(event.type === "dragover" && onFiles !== undefined);
      if (event.type === "drop") onFiles?.(readDropped([...event.dataTransfer.items]));
    };
    const unmount = new AbortController();
    for (const type of ["dragover", "dragleave", "drop"] as const) {
      addEventListener(type, onDrag, { signal: unmount.signal });
    }
    return () => unmount.abort();
  }, [onFiles]);
  return <div class={isOver ? "drop-zone over" : "drop-zone"}>{children}</div>;
}

async function readDropped(items: DataTransferItem[]): Promise<ChosenFile[]> {
  // The browser empties the items at the first await, so all are read before it.
  const found: (FileSystemEntry | File | null)[] = items.map(
    (item) => item.webkitGetAsEntry() ?? item.getAsFile(),
  );
  const files: ChosenFile[] = [];
  for (const entry of found) {
    if (entry instanceof File) files.push({ path: entry.name, file: entry });
    else if (entry && isFolder(entry)) found.push(...(await entriesOf(entry)));
    else if (entry && isFile(entry)) {
      const file = await new Promise<File>((resolve, reject) => entry.file(resolve, reject));
      files.push({ path: entry.fullPath.slice(1), file });
    }
    if (files.length > FILES_UPLOADED) throw new Error(`Drop at most ${FILES_UPLOADED} files at once.`);
  }
  return files;
}

const isFolder = (entry: FileSystemEntry): entry is FileSystemDirectoryEntry => entry.isDirectory;
const isFile = (entry: FileSystemEntry): entry is FileSystemFileEntry => entry.isFile;

/** A reader gives a folder's entries in batches, and then an empty one. */
async function entriesOf(folder: FileSystemDirectoryEntry): Promise<FileSystemEntry[]> {
  const reader = folder.createReader();
  const entries: FileSystemEntry[] = [];
  for (;;) {
    const batch = await new Promise<FileSystemEntry[]>((resolve, reject) =>
      reader.readEntries(resolve, reject),
    );
    if (batch.length === 0) return entries;
    entries.push(...batch);
  }
}

/** A blob that the browser only ever downloads, so that a file of HTML cannot become a page on this origin. */
export function inertBlob(content: BlobPart): Blob {
  return new Blob([content], { type: "application/octet-stream" });
}

export function download(name: string, content: BlobPart): void {
  const href = URL.createObjectURL(inertBlob(content));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}
