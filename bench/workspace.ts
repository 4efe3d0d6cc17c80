// What worktrees and the shell cost on a large workspace, beside a small one.
//
//   node scripts/run.js node bench/workspace.ts
import { randomBytes } from "node:crypto";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { brain, call, script, startServer } from "../test/support/server.ts";

const FILE_BYTES = 10_000;
const ROUNDS = 9;
const UPLOADS_AT_ONCE = 20;

const server = await startServer();
const pathOf = (index: number) => `src/d${index % 40}/f${index}.txt`;
const median = (values: number[]) => values.toSorted((a, b) => a - b)[values.length >> 1];

function storedBytes(): number {
  const state = join(server.cwd, ".kumi");
  const paths = readdirSync(state, { recursive: true, encoding: "utf8" });
  const databases = paths.filter((path) => /Workspace.*\.sqlite(-wal)?$/.test(path));
  return databases.reduce((sum, path) => sum + statSync(join(state, path)).size, 0);
}

async function measure(files: number) {
  const lead = brain();
  const team = server.kumi.team(`files-${files}`);
  await team.apply({ members: [{ name: "lead", instructions: lead.mark }] });
  const upload = (index: number) => {
    const text = randomBytes(FILE_BYTES / 2)
      .toString("hex")
      .replace(/(.{79})./g, "$1\n");
    return team.files.write(pathOf(index), text);
  };
  for (let start = 0; start < files; start += UPLOADS_AT_ONCE) {
    await Promise.all(Array.from({ length: UPLOADS_AT_ONCE }, (_, offset) => upload(start + offset)));
  }

  /** From the model's asking for a call to its seeing the result. */
  async function time(tool: string, input: object): Promise<number> {
    lead.think = script(call(tool, input));
    await team.jobs.run("Go.");
    const [asked, answered] = lead.turns.slice(-2);
    if (answered.results[0].is_error) throw new Error(answered.results[0].text);
    return answered.at - asked.at;
  }

  const times = { enter: [], merge: [], shell: [] };
  const before = storedBytes();
  let grownByEntering = 0;
  for (let round = 0; round < ROUNDS; round++) {
    times.shell.push(await time("bash", { command: `echo ${round} >> ${pathOf(3)}` }));
    times.enter.push(await time("worktree_enter", { name: "w" }));
    if (round === 0) grownByEntering = storedBytes() - before;
    await time("bash", { command: `echo ${round} | tee -a ${[0, 1, 2].map(pathOf).join(" ")}` });
    times.merge.push(await time("worktree_close", { name: "w", action: "merge" }));
  }
  return {
    files,
    "contents (MB)": (files * FILE_BYTES) / 1e6,
    "enter (ms)": median(times.enter),
    "merge 3 files (ms)": median(times.merge),
    "shell, 1 file (ms)": median(times.shell),
    "disk added by entering (MB)": Number((grownByEntering / 1e6).toFixed(2)),
  };
}

try {
  console.table([await measure(20), await measure(2000)]);
} finally {
  await server.stop();
}
