import { workspaceHandle } from "../../api/objects.ts";
import type { UserGrant } from "../../api/user-route.ts";
import type { Env } from "../../platform/env.ts";
import { newId } from "../../records/ids.ts";
import { FULL_ACCESS } from "../../records/permissions.ts";
import { safeFileName } from "../../util/paths.ts";
import type { Upload } from "./request.ts";
import type { ChatFile } from "./turns.ts";

/**
 * Puts a message's files in a new folder of the thread's files, so that none can replace a file that is there. If one
 * cannot be stored, all are deleted, since no job would ever erase them.
 */
export async function saveUploads(
  env: Env,
  { identity, team }: UserGrant,
  thread: string,
  uploads: Upload[],
): Promise<ChatFile[]> {
  const layer = await team.retrying((it) => it.openLayer(thread));
  const workspace = workspaceHandle(env, identity.team_id);
  const folder = `chat/${newId("files")}`;
  const place = { layer, access: FULL_ACCESS };
  const files: ChatFile[] = [];
  try {
    for (const [index, { bytes, ...file }] of uploads.entries()) {
      const path = `${folder}/${index + 1}-${safeFileName(file.filename)}`;
      // Listed before it is written, because a write whose answer is lost may have taken effect.
      files.push({ ...file, path });
      await workspace.retrying((it) => it.writeFile({ ...place, path, bytes }));
    }
    return files;
  } catch (error) {
    await Promise.allSettled(
      files.map(({ path }) => workspace.retrying((it) => it.deleteFile({ ...place, path }))),
    );
    throw error;
  }
}
