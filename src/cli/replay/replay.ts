import { pause } from "../../client/backoff.ts";
import { type Job, KumiError, listAll, type TeamClient, type TeamEvent } from "../../client/index.ts";
import { isFinal } from "../../records/jobs.ts";
import { HUMAN } from "../../records/names.ts";
import type { MemberStep, PersonStep, RecordedStep, Recording, StepOf } from "../../records/recording.ts";
import { RUNNER_LIMITS } from "../../records/runners.ts";
import type { TeamConfig } from "../../records/team-file/config.ts";
import { RUN_LIMITS } from "../../records/workspace.ts";
import { canonicalJson } from "../../util/json.ts";
import { DAY, SECOND } from "../../util/limits.ts";
import { harnessHandler, memberSetUp, withRecordedTools } from "../evals/harness.ts";
import { Comparison } from "./comparison.ts";
import { Cues } from "./cues.ts";
import { type Difference, Diverged } from "./difference.ts";
import { MailMatcher } from "./mail.ts";
import { ReplayedMember, type Stage } from "./member.ts";
import { Playback } from "./playback.ts";

/** How often a replay looks whether a runtime task has ended. */
const RUN_POLL_MS = 5;

/** The ways in which a job is stopped at a moment that no step marks. Its replay is cancelled after the last step. */
const INTERRUPTIONS = ["budget_exceeded", "crash_loop"];

/**
 * Whether `next` is certainly the same member's next step, so that no other member needs to see its work in between.
 * After a call, another call is not certain: it may have run in the same batch.
 */
function isSureToFollow(step: MemberStep, next: RecordedStep | undefined): boolean {
  if (!next || !("member" in next) || next.member !== step.member) return false;
  return next.type !== "run" && !(step.type === "call" && next.type === "call");
}

export interface Verdict {
  /** Null if the job went as recorded. */
  difference: Difference | null;
  /** What the replay could not hold to the recording. */
  notes: string[];
}

/**
 * Runs a recorded job again. Its members take their steps one at a time, in the recorded order, each reading
 * the mail that it read then. So nothing depends on timing, and the first difference is always the same one.
 * It uses web standards only, so that the simulation can run it too.
 */
export class Replay {
  readonly #recording: Recording;
  readonly #runsCommands: boolean;
  readonly #stage: Stage;
  readonly #members = new Map<string, ReplayedMember>();
  /** Runtime tasks that are waiting for their step, by their live ids. */
  readonly #heldRuns = new Map<string, () => void>();
  #live: { team: TeamClient; jobId: string } | undefined;

  constructor(recording: Recording, { runsCommands = false } = {}) {
    this.#recording = recording;
    this.#runsCommands = runsCommands;
    const comparison = new Comparison(Date.parse(recording.job.created_at));
    const longestStepMs = runsCommands ? RUNNER_LIMITS.foregroundMs : RUN_LIMITS.foregroundMs;
    this.#stage = {
      comparison,
      cues: new Cues(2 * longestStepMs),
      playback: new Playback(comparison, runsCommands),
      mail: new MailMatcher(comparison),
      races: [],
      unreadMail: (name) => listAll((page) => this.#team.members.inbox(name, { ...page, ...this.#thread })),
    };
  }

  /** Answers every request that the replay's server makes. */
  readonly outside = harnessHandler(
    {
      setUp: async ({ member }) =>
        memberSetUp(this.#recording, member, this.#stage.playback.standsInFor(this.#recording)),
      awaitCue: (position) => this.#stage.cues.hear(position),
      answerCall: async (call) => {
        const isDue = !call.detached || this.#stage.playback.calls.has(call.call_id);
        if (!isDue) await new Promise<void>((release) => this.#heldRuns.set(call.call_id, release));
        return this.#stage.playback.answerCall(call);
      },
    },
    (request) => this.#stage.playback.answerRequest(request),
  );

  /** The team file as a replay applies it: no request expires by itself, and no runner is awaited unless commands run. */
  adapt(config: TeamConfig): TeamConfig {
    const limits = { ...config.limits, request_ttl_seconds: DAY / SECOND };
    const adapted = { ...withRecordedTools(config, this.#recording), limits };
    if (this.#runsCommands) return adapted;
    return {
      ...adapted,
      runner: undefined,
      members: config.members.map((it) => ({ ...it, runner: undefined })),
    };
  }

  /** `team` is on a server whose requests go to `outside`, and is as the recorded job found it. */
  async run(team: TeamClient): Promise<Verdict> {
    const { steps, job } = this.#recording;
    this.#live = { team, jobId: await this.#open(team) };
    this.#stage.comparison.pair(job.id, this.#live.jobId);
    let difference: Difference | null = null;
    try {
      for (const [index, step] of steps.entries()) await this.#take(step, steps[index + 1], steps[index + 2]);
      this.#compareEnding(await team.jobs.get(this.#live.jobId));
    } catch (error) {
      if (!(error instanceof Diverged)) throw error;
      difference = await this.#withEarlyEnd(error.difference);
    } finally {
      await team.jobs.cancel(this.#live.jobId);
      this.#stage.cues.close();
      for (const release of this.#heldRuns.values()) release();
    }
    return { difference, notes: this.#notes() };
  }

  get #team(): TeamClient {
    if (!this.#live) throw new Error("A replay was asked about its team before it had begun.");
    return this.#live.team;
  }

  get #job(): { job_id: string } {
    return { job_id: this.#live?.jobId ?? "" };
  }

  get #thread(): { thread: string } {
    return { thread: this.#recording.job.spec.thread };
  }

  get #wasInterrupted(): boolean {
    const { status, error } = this.#recording.job;
    return status === "cancelled" || INTERRUPTIONS.includes(error?.code ?? "");
  }

  async #open(team: TeamClient): Promise<string> {
    const { spec, task } = this.#recording.job;
    if (task) return (await team.tasks.create(task, this.#thread)).job_id;
    const budget = { ...spec.budget, seconds: undefined };
    return (await team.jobs.create({ ...spec, budget, deliver: [], record: false })).id;
  }

  async #take(step: RecordedStep, next?: RecordedStep, afterNext?: RecordedStep): Promise<void> {
    if (!("member" in step)) return this.#act(step);
    if (step.type === "run") return this.#finishRun(step);
    const member = await this.#memberFor(step);
    if (step.type === "start") return member.start(step);
    const flush = !isSureToFollow(step, next);
    if (step.type === "call") return member.makeCall(step, flush);
    if (step.type === "stop") return member.stop(step, flush);
    await this.#pairTasksIn(step);
    const forCall =
      !flush && next?.type === "call" ? { mail: [], flush: !isSureToFollow(next, afterNext) } : undefined;
    return member.takeTurn(step, flush, forCall);
  }

  /**
   * Pairs the recorded and live ids of the tasks that a response names. Ids are usually paired as texts are compared,
   * but a member may have seen a task only in its prompt, and prompts are not compared.
   */
  async #pairTasksIn({ response }: StepOf<"turn">): Promise<void> {
    const { comparison } = this.#stage;
    const { tasks } = this.#recording;
    const text = tasks.length === 0 ? "" : JSON.stringify(comparison.translate(response.content));
    if (!tasks.some((id) => text.includes(id))) return;
    const made = (await this.#events()).filter((event) => event.type === "task.created");
    for (const [index, id] of tasks.entries()) {
      const live = made[index]?.data.id;
      if (live && text.includes(id)) comparison.pair(id, live);
    }
  }

  #events(): Promise<TeamEvent[]> {
    return listAll((page) => this.#team.events.list({ ...page, ...this.#job }));
  }

  async #memberFor(step: MemberStep): Promise<ReplayedMember> {
    const known = this.#members.get(step.member);
    if (known) return known;
    const own = this.#recording.steps.filter(
      (it): it is MemberStep => "member" in it && it.member === step.member,
    );
    const member = new ReplayedMember(await this.#liveName(step), own, this.#stage);
    this.#members.set(step.member, member);
    return member;
  }

  /** A member's name in the replay. A subagent's is random, so it is found by the call that started it. */
  async #liveName(step: MemberStep): Promise<string> {
    const { comparison } = this.#stage;
    if (!step.member.includes("/")) return step.member;
    const callId = comparison.translate(this.#recording.subagents[step.member] ?? "");
    const started = (await this.#events())
      .filter((event) => event.type === "subagent.started")
      .find(({ data }) => data.call_id === callId);
    if (!started) throw new Diverged(step, "whether it is started", "it is", "it is not");
    comparison.matches(step.member, started.data.name);
    return started.data.name;
  }

  /** Lets a runtime task run, and waits for its end. */
  async #finishRun(step: StepOf<"run">): Promise<void> {
    const { comparison, playback } = this.#stage;
    const requestId = comparison.translate(step.request_id);
    const runs = await listAll((page) => this.#team.runtimeTasks.list({ ...page, ...this.#job }));
    const alike = runs.filter(({ member, request_id }) => member === step.member && request_id === requestId);
    let run = comparison.find(step.id, alike);
    if (!run) throw new Diverged(step, `whether ${step.tool} runs`, "it does", "it does not");
    playback.calls.set(run.id, step);
    this.#heldRuns.get(run.id)?.();
    while (run.status === "running") {
      await pause(RUN_POLL_MS);
      run = await this.#team.runtimeTasks.get(run.id);
    }
    if (playback.divergence) throw playback.divergence;
    const [expected, got] = [step.result?.text ?? "", await this.#team.runtimeTasks.output(run.id)];
    const quotesFailure = step.hooks?.some(({ reply }) => reply === null);
    if (quotesFailure) this.#stage.mail.rewordedFailures.add(run.id);
    else if (!comparison.matches(expected, got, { hasCommits: step.tool === "bash" })) {
      throw new Diverged(step, `the result of ${step.tool}`, expected, got);
    }
  }

  /** Does what a person did. If the server refuses it, the job has already left the recording. */
  async #act(step: PersonStep): Promise<void> {
    const { comparison, mail } = this.#stage;
    const team = this.#team;
    if ("request_id" in step) {
      const pending = await listAll((page) =>
        team.requests.list({ ...page, ...this.#job, status: "pending" }),
      );
      comparison.find(step.request_id, pending);
    }
    const act = comparison.translate(step);
    try {
      if (act.type === "steering")
        await team.jobs.steer(this.#job.job_id, { to: act.to, content: act.content });
      if (act.type === "member_stopped") await team.members.stop(act.name, this.#thread);
      if (act.type === "member_revived") await team.members.add({ name: act.name }, this.#thread);
      if (act.type === "expiry")
        mail.rewordedFailures.add((await team.requests.decide(act.request_id, { approve: false })).id);
      if (act.type === "decision") {
        const { decided_by } = await team.requests.decide(act.request_id, act.decision);
        mail.deciders.add(act.by).add(decided_by ?? "");
      }
    } catch (error) {
      if (!(error instanceof KumiError) || error.status >= 500) throw error;
      throw new Diverged(
        { member: HUMAN, turn: 0 },
        `a person's ${step.type.replace("_", " ")}`,
        "it is accepted",
        error.message,
      );
    }
  }

  #compareEnding(live: Job): void {
    const { job, steps } = this.#recording;
    const member = live.owner ?? HUMAN;
    const place = {
      member,
      turn:
        steps.findLast((step): step is MemberStep => "member" in step && step.member === member)?.turn ?? 0,
    };
    if (this.#wasInterrupted && (!isFinal(live.status) || live.error?.code === job.error?.code)) return;
    const ending = ({ status, error }: Pick<Recording["job"], "error"> & { status: string }): string =>
      error ? `${status} (${error.code})` : status;
    if (ending(live) !== ending(job)) {
      const why = live.error?.message ?? live.waiting_on.map(({ summary }) => summary).join(" ");
      throw new Diverged(place, "how the job ends", ending(job), `${ending(live)}. ${why}`.trim());
    }
    for (const field of ["result", "output"] as const) {
      const [expected, got] = [job, live].map((it) => canonicalJson(it[field] ?? null));
      if (!this.#stage.comparison.matches(expected ?? "", got ?? "")) {
        throw new Diverged(place, `the job's ${field}`, expected ?? "", got ?? "");
      }
    }
  }

  /** Adds the job's error to a difference, which by itself would show only that a member's work was cut short. */
  async #withEarlyEnd(difference: Difference): Promise<Difference> {
    const { error } = await this.#team.jobs.get(this.#job.job_id);
    if (!error || difference.got.includes(error.message)) return difference;
    return { ...difference, got: `${difference.got}. The job has failed: ${error.message}` };
  }

  #notes(): string[] {
    const { status, error } = this.#recording.job;
    const races = this.#stage.races.map(
      ({ member, turn, tool }) =>
        `${member}'s ${tool} in turn ${turn} had another result. It is let pass, since another member was changing files at the same time.`,
    );
    const cause = error ? `failed with ${error.code}` : `was ${status}`;
    return [
      ...races,
      ...(this.#wasInterrupted ? [`The recorded job ${cause}, so the replay stops at its last step.`] : []),
    ];
  }
}
