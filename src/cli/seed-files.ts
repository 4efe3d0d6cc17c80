// Gives a local team its `files/` at each start of the server, without undoing what the team has done with them.
import { existsSync, mkdirSync, openAsBlob, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import * as z from "zod";
import { type Kumi, KumiError, listAll, type TeamClient } from "../client/index.ts";
import { type LocalFile, writeJsonAtomically } from "./files.ts";
import { etagOfFile, transferEach } from "./transfer.ts";

/** The ETag of each file as it was last uploaded. `created_at` tells a team from an earlier one of its name. */
const Uploaded = z.object({ created_at: z.string(), files: z.array(z.tuple([z.string(), z.string()])) });

/** Uploads each file that is new or changed here, unless it has changed in the workspace too. Returns warnings. */
export async function seedFiles(
  kumi: Kumi,
  name: string,
  files: LocalFile[],
  state: string,
): Promise<string[]> {
  if (files.length === 0) return [];
  const team = kumi.team(name);
  const record = join(state, "uploaded", `${team.name}.json`);
  const [teams, listed] = await Promise.all([listAll(kumi.teams.list), listAll(team.files.list)]);
  const created_at = teams.find((each) => each.name === name.toLowerCase())?.created_at ?? "";
  const current = new Map(listed.map(({ path, etag }) => [path, etag]));
  const uploaded = readRecord(record, created_at);
  const warnings: string[] = [];
  try {
    await transferEach(files, async (file) => {
      const { path, source } = file;
      const [own, last] = [await etagOfFile(source), uploaded.get(path)];
      if (own === last) return;
      if (own === current.get(path) || (await replace(team, file, last))) uploaded.set(path, own);
      else
        warnings.push(
          `${source} was not uploaded, since the workspace's ${path} has changed. To replace it, use \`kumi files push\`.`,
        );
    });
  } finally {
    mkdirSync(dirname(record), { recursive: true });
    writeJsonAtomically(record, { created_at, files: [...uploaded] });
  }
  return warnings.sort();
}

function readRecord(record: string, created_at: string): Map<string, string> {
  const stored = existsSync(record) ? Uploaded.parse(JSON.parse(readFileSync(record, "utf8"))) : null;
  return new Map(stored?.created_at === created_at ? stored.files : []);
}

/** Writes a file if the workspace still has it as it was last uploaded. The server decides, since a resumed job may be writing too. */
async function replace(
  team: TeamClient,
  { path, source }: LocalFile,
  last: string | undefined,
): Promise<boolean> {
  try {
    await team.files.write(
      path,
      await openAsBlob(source),
      last === undefined ? { ifNoneMatch: "*" } : { ifMatch: last },
    );
    return true;
  } catch (error) {
    // A conflict means that the team has put a directory at this path, or a file above it.
    if (error instanceof KumiError && ["precondition_failed", "conflict"].includes(error.code)) return false;
    throw error;
  }
}
