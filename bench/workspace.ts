// What worktrees and the shell cost on a large workspace, beside a small one.
//
//   node scripts/run.js node bench/workspace.ts
import { randomBytes } from "node:crypto";
import { brain, call, script, startServer } from "../test/support/server.ts";
import { median, times } from "./support/figures.ts";

const FILE_BYTES = 10_000;
const ROUNDS = 9;
const UPLOADS_AT_ONCE = 20;

const server = await startServer();
const pathOf = (index: number) => `src/d${index % 40}/f${index}.txt`;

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
    await Promise.all(times(UPLOADS_AT_ONCE, (offset) => upload(start + offset)));
  }

  /** From the model's asking for a call to its seeing the result. */
  async function time(tool: string, input: object): Promise<number> {
    const answer = script(call(tool, input));
    const moments: number[] = [];
    lead.think = (turn) => {
      moments.push(performance.now());
      return answer(turn);
    };
    await team.jobs.run("Go.");
    const [result] = lead.turns.at(-1).results;
    if (result.is_error) throw new Error(result.text);
    return Math.round(moments[1] - moments[0]);
  }

  const taken = { enter: [], merge: [], shell: [] };
  for (let round = 0; round < ROUNDS; round++) {
    taken.shell.push(await time("bash", { command: `echo ${round} >> ${pathOf(3)}` }));
    taken.enter.push(await time("worktree_enter", { name: "w" }));
    await time("bash", { command: `echo ${round} | tee -a ${[0, 1, 2].map(pathOf).join(" ")}` });
    taken.merge.push(await time("worktree_close", { name: "w", action: "merge" }));
  }
  return {
    files,
    "contents (MB)": (files * FILE_BYTES) / 1e6,
    "enter (ms)": median(taken.enter),
    "merge 3 files (ms)": median(taken.merge),
    "shell, 1 file (ms)": median(taken.shell),
  };
}

try {
  console.table([await measure(20), await measure(2000)]);
} finally {
  await server.stop();
}
