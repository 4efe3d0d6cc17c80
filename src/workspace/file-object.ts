import { DurableObject } from "cloudflare:workers";
import type { Env } from "../platform/env.ts";
import type { FileRequest, FilesApi } from "../records/rpc/workspace.ts";
import { SKILLS_FOLDER } from "../records/workspace.ts";
import { type Result, toResult } from "../util/errors.ts";
import { cleanPath, isWithin } from "../util/paths.ts";
import { editFile } from "./edit.ts";
import { deleteFile, listFiles, readChunk, readFile, saveFile, startDownload } from "./files.ts";
import type { Filesystem } from "./filesystem.ts";
import { Holds } from "./holds.ts";
import { once } from "./receipts.ts";
import { dropSnapshot, keepSnapshot } from "./snapshots.ts";
import { WorkspaceStore } from "./store.ts";
import { Uploads } from "./uploads.ts";
import { readAttachment, viewFile } from "./view.ts";

type In<Method extends keyof FilesApi> = Parameters<FilesApi[Method]>;
type Out<Method extends keyof FilesApi> = ReturnType<FilesApi[Method]>;

/** The methods of a Workspace object that read and write single files. `Workspace` adds commands and worktrees. */
export class FileObject extends DurableObject<Env> implements FilesApi {
  protected readonly store = new WorkspaceStore(this.ctx.storage, this.env.DB);

  readFile(request: FileRequest): Out<"readFile"> {
    return this.#atPath(request, readFile);
  }

  startDownload(request: FileRequest): Out<"startDownload"> {
    return this.#atPath(request, startDownload);
  }

  readChunk(...[download, seq]: In<"readChunk">): Out<"readChunk"> {
    return toResult(() => readChunk(this.store.existingStorage, download, seq));
  }

  abandonDownload(id: string): Out<"abandonDownload"> {
    return toResult(() => {
      new Holds(this.store.existingStorage).release(id);
      return null;
    });
  }

  writeChunk(upload: string, seq: number, bytes: Uint8Array): Out<"writeChunk"> {
    return toResult(() => {
      new Uploads(seq === 0 ? this.store.storage : this.store.existingStorage).add(upload, seq, bytes);
      return null;
    });
  }

  discardUpload(upload: string): Out<"discardUpload"> {
    return toResult(() => {
      new Uploads(this.store.existingStorage).discard(upload);
      return null;
    });
  }

  writeFile(...[request]: In<"writeFile">): Out<"writeFile"> {
    return this.#atPath(request, (fs, path) => saveFile(fs, path, request));
  }

  deleteFile(...[request]: In<"deleteFile">): Out<"deleteFile"> {
    return this.#atPath(request, (fs, path) => deleteFile(fs, path, request));
  }

  listFiles(...[query]: In<"listFiles">): Out<"listFiles"> {
    return toResult(() => listFiles(this.store.tree(query), query, query.prefix ?? ""));
  }

  viewFile(...[request]: In<"viewFile">): Out<"viewFile"> {
    return this.#atPath(request, (fs, path) => viewFile(fs, path, request));
  }

  editFile(...[request]: In<"editFile">): Out<"editFile"> {
    return this.#atPath(request, (fs, path) => editFile(fs, path, request));
  }

  readAttachment(...[path, access, place]: In<"readAttachment">): Out<"readAttachment"> {
    return this.#atPath({ ...place, path, access }, readAttachment);
  }

  keepSnapshot(...[name, layer]: In<"keepSnapshot">): Out<"keepSnapshot"> {
    return toResult(() => keepSnapshot(this.store.tree({ layer }), name));
  }

  dropSnapshot(name: string): Out<"dropSnapshot"> {
    return toResult(() => dropSnapshot(this.store.storage, name));
  }

  /** Runs `work` on the request's file. With a `call_id` it runs once, and a repeat gets the first answer. */
  #atPath<Answer>(
    request: FileRequest & { call_id?: string },
    work: (fs: Filesystem, path: string) => Answer,
  ): Promise<Result<Answer>> {
    return toResult(async () => {
      const path = cleanPath(request.path);
      const { storage } = this.store;
      if (isWithin(path, SKILLS_FOLDER)) await this.store.mountSkills(request);
      const run = (): Answer => work(this.store.open(request), path);
      return request.call_id === undefined ? run() : once(storage, request, run);
    });
  }
}
