// The crash scenario in real workerd, at a sample of its commits. The simulation takes every point.
import { env, exports } from "cloudflare:workers";
import { expect, test } from "vitest";
import { Team, Teammate } from "../../src/index.ts";
import { isFinal } from "../../src/records/jobs.ts";
import { newTeam, ORIGIN } from "../support/api.ts";
import { serveAt, unmarked, until } from "../support/model.ts";
import { audit } from "./support/audit.ts";
import { Caller } from "./support/caller.ts";
import { gatherEvidence } from "./support/evidence.ts";
import { Outside } from "./support/outside.ts";
import {
  approvePending,
  openScenarioJob,
  scenarioFaults,
  scenarioThinking,
  setUpScenario,
} from "./support/scenario.ts";

const PATIENCE_MS = 150_000;

const outside = new Outside(scenarioThinking());
unmarked.think = (turn) => outside.answer(turn);
serveAt("/shop", ({ json }) => outside.orders.push(json.order));

/** The crash that is planned for each object's team, by the object's name. */
const plans = new Map();

/** Counts an object's transactions, from its first alarm on, against the plan for its team. */
function watchCommits(objectClass) {
  const { alarm } = objectClass.prototype;
  objectClass.prototype.alarm = function () {
    const { ctx } = this;
    const { storage } = ctx;
    const plan = plans.get(ctx.id.name);
    if (plan?.object === objectClass.name && !Object.hasOwn(storage, "transactionSync")) {
      const commit = storage.transactionSync.bind(storage);
      storage.transactionSync = (work) => {
        const isDue = --plan.commitsLeft === 0;
        if (isDue && plan.when === "before") ctx.abort("Crashed on purpose.");
        if (isDue)
          void storage
            .sync()
            .then(() => ctx.abort("Crashed on purpose."))
            .catch(() => {});
        return commit(work);
      };
    }
    return alarm.call(this);
  };
}
watchCommits(Team);
watchCommits(Teammate);

const { deliver } = Teammate.prototype;
Teammate.prototype.deliver = function (identity, commands) {
  plans.set(identity.member_id, plans.get(identity.team_id));
  return deliver.call(this, identity, commands);
};

async function playScenario(plan) {
  const { base, key, identity } = await newTeam();
  const team = new Caller((request) => exports.default.fetch(request), ORIGIN + base, key);
  await setUpScenario(team, new URL(env.ANTHROPIC_BASE_URL).origin);
  plans.set(identity.team_id, plan);
  const { id } = await openScenarioJob(team);
  const hasEnded = async () => {
    const { status } = await team.must("GET", `/jobs/${id}?wait=5`);
    if (status === "needs_input") await approvePending(team);
    return isFinal(status);
  };
  await until(hasEnded, "the job to end", PATIENCE_MS);
  const evidence = await gatherEvidence(team);
  const faults = [...audit(evidence, outside, [id]), ...scenarioFaults(evidence, id)];
  return { ...plan, hasCrashed: plan.commitsLeft <= 0, faults };
}

// Recovery takes ten real seconds, so the teams crash side by side.
test("a team that is aborted before or after a commit loses and repeats nothing", {
  timeout: PATIENCE_MS,
}, async () => {
  const commits = { Team: [8, 30], Teammate: [6, 25, 50, 80] };
  const sample = Object.entries(commits).flatMap(([object, counts]) =>
    counts.map((commit, index) => ({
      object,
      commit,
      commitsLeft: commit,
      when: index % 2 ? "before" : "after",
    })),
  );
  for (const outcome of await Promise.all(sample.map(playScenario))) {
    expect(outcome).toEqual({ ...outcome, hasCrashed: true, faults: [] });
  }
});
