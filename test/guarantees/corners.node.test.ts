// Orders of events that random teams seldom reach.
import { expect, test } from "vitest";
import { call } from "../../src/cli/model/answer.ts";
import { load } from "./world/load.ts";

const { Outside, speakerOf } = load("support/outside.ts");
const { Trial } = load("trials/trial.ts");
const { World } = load("world/world.ts");

/** A team whose members give these answers in order, and then say that they are done. */
async function play(scripts, story) {
  const trial = new Trial(new World(0), new Outside((turn) => scripts[speakerOf(turn)].shift() ?? "Done."));
  const faults = await trial.run(async () => {
    const members = Object.keys(scripts).map((name) => ({ name }));
    await trial.team.must("PUT", "", { members, limits: { request_ttl_seconds: 7 * 86_400 } });
    await story(trial.team, () => trial.world.rest());
  });
  expect(faults).toEqual([]);
  return trial.evidence;
}

test("a job that waited for a member goes on when the job ahead of it is cancelled", async () => {
  const { jobs } = await play(
    {
      lead: [call("task_create", { title: "Write", owner: "ann" })],
      ann: [
        call("ask_human", { question: "Which one?" }),
        "Waiting for the answer.",
        call("task_create", { title: "Check", owner: "ann" }),
        "Waiting for the check.",
      ],
    },
    async (team, rest) => {
      const ahead = await team.must("POST", "/jobs", { content: "Ask.", to: "ann" });
      await rest();
      await team.must("POST", "/jobs", { content: "Write." });
      await rest();
      await team.must("POST", `/jobs/${ahead.id}/cancel`);
    },
  );
  expect(jobs.map(({ status }) => status)).toEqual(["cancelled", "incomplete"]);
});
