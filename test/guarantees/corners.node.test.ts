// Orders of events that random teams seldom reach.
import { expect, onTestFinished, test, vi } from "vitest";
import { call } from "../../src/cli/model/answer.ts";
import { sleep } from "../support/model-brains.ts";
import { load } from "./world/load.ts";

const { Outside, speakerOf } = load("support/outside.ts");
const { Teammate } = load("../../src/index.ts");
const { Trial } = load("trials/trial.ts");
const { injected } = load("world/network.ts");
const { World } = load("world/world.ts");

/** A team whose members give these answers in order, and then say that they are done. A function is asked for its answer. */
async function play(scripts, story, file = {}) {
  const world = new World(0);
  const think = (turn) => {
    const next = scripts[speakerOf(turn)].shift() ?? "Done.";
    return typeof next === "function" ? next(world) : next;
  };
  const trial = new Trial(world, new Outside(think));
  const faults = await trial.run(async () => {
    const members = Object.keys(scripts).map((name) => ({ name }));
    await trial.team.must("PUT", "", { members, limits: { request_ttl_seconds: 7 * 86_400 }, ...file });
    await story(trial.team, () => world.rest(), world);
  });
  expect(faults).toEqual([]);
  return trial.evidence;
}

const openJob = (team) => team.must("POST", "/jobs", { content: "Go." });
const after = (ms, answer) => () => sleep(ms).then(() => answer);
/** Restarts every object while the model is thinking. */
const restart = (world) => {
  world.clock.after(0, world.platform, () => world.deploy());
  return after(1000, "Never heard.")();
};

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

test("a report that overtakes the news of a stop reaches the revived member", async () => {
  const { deliver } = Teammate.prototype;
  onTestFinished(() => {
    Teammate.prototype.deliver = deliver;
  });
  const { jobs } = await play(
    {
      lead: [call("send_message", { to: "ann", content: "Ask bob." })],
      ann: [call("send_message", { to: "bob", content: "Look." }), after(4000, "Waiting.")],
      bob: [after(2000, "Found it.")],
    },
    async (team) => {
      await openJob(team);
      await sleep(1000);
      Teammate.prototype.deliver = () => Promise.reject(new Error("Injected: out of reach."));
      await team.must("POST", "/members/ann/stop");
      await team.must("POST", "/members", { name: "ann" });
      await sleep(5000);
      Teammate.prototype.deliver = deliver;
    },
  );
  expect(jobs).toMatchObject([{ status: "completed" }]);
});

test("an approved call that D1's outage kept from starting runs once that is over", async () => {
  const { jobs } = await play(
    { lead: [call("write_file", { path: "a", content: "a" })] },
    async (team, rest, world) => {
      await openJob(team);
      await rest();
      const [{ id }] = await team.list("/requests");
      const batch = world.d1.batch.bind(world.d1);
      const outage = vi
        .spyOn(world.d1, "batch")
        .mockImplementation((statements) =>
          statements[0].sql.includes("JOIN secrets")
            ? Promise.reject(injected("an outage"))
            : batch(statements),
        );
      await team.must("POST", `/requests/${id}/decision`, { approve: true });
      await sleep(90_000);
      outage.mockRestore();
    },
    { permissions: { rules: [{ tool: "write_file", behavior: "ask" }] } },
  );
  expect(jobs).toMatchObject([{ status: "completed", warnings: [] }]);
});

test("work that progresses survives twenty restarts", async () => {
  const steps = Array.from({ length: 5 }, () => [...Array(4).fill(restart), call("team_status")]);
  const { jobs } = await play({ lead: steps.flat() }, openJob);
  expect(jobs).toMatchObject([{ status: "completed", usage: { model_calls: 26 } }]);
});

test("a step that dies five times running fails its job, and the member can take another", async () => {
  const { jobs } = await play({ lead: Array(5).fill(restart) }, async (team, rest) => {
    await openJob(team);
    await rest();
    await openJob(team);
  });
  expect(jobs).toMatchObject([{ status: "failed", error: { code: "crash_loop" } }, { status: "completed" }]);
});
