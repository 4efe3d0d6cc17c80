import { DurableObject } from "cloudflare:workers";
import type { Env } from "../platform/env.ts";
import { handleAlarm } from "../platform/pump.ts";
import { schemaVersion } from "../platform/schema.ts";
import type { TeamApi } from "../records/rpc/team.ts";
import type { TeamForMembers } from "../records/rpc/teammate.ts";
import { Refusal, type Result, toResult } from "../util/errors.ts";
import { SECOND } from "../util/limits.ts";
import { createTaskByPerson, editTaskByPerson } from "./board/edits.ts";
import { taskToComplete } from "./board/operations.ts";
import { requireTask } from "./board/tasks.ts";
import { applyConfig } from "./configure.ts";
import { beginErasure, deleteThread } from "./erasure.ts";
import { archiveOf } from "./jobs/archive.ts";
import { decide } from "./jobs/decisions.ts";
import { cancelJob } from "./jobs/end.ts";
import { findJob, isRepeatedSteering, openJob, requireJob, steerJob } from "./jobs/jobs.ts";
import { layerOf, openLayer } from "./jobs/layers.ts";
import { gradeJob } from "./jobs/outcomes.ts";
import { readOutput, storeOutput } from "./jobs/outputs.ts";
import { requireRequest } from "./jobs/requests.ts";
import { retryJob } from "./jobs/retry.ts";
import { outputOf, requireRun } from "./jobs/runtime-tasks.ts";
import { syncUsage } from "./jobs/spending.ts";
import { touchThread } from "./jobs/threads.ts";
import { actorOf, applyJournal, operate } from "./journal.ts";
import { addMember, shutDown } from "./members/lifecycle.ts";
import { enlist, requireSeat } from "./members/roster.ts";
import { CLEANUP_LANE } from "./outboxes/cleanup.ts";
import { D1_LANE } from "./outboxes/transports.ts";
import { permit } from "./permits/permit.ts";
import { TeamRuntime } from "./runtime.ts";
import type { TeamStore } from "./storage/store.ts";
import { requireVersion, versionPage } from "./versions.ts";
import {
  addressOf,
  eventPage,
  inboxPage,
  jobView,
  memberPage,
  memberView,
  statusView,
  threadView,
} from "./views.ts";
import { acceptWatcher } from "./watchers.ts";

type Api = TeamApi & TeamForMembers;
/** A method's parameters and result are declared once, in the interface. */
type In<Method extends keyof Api> = Parameters<Api[Method]>;
type Out<Method extends keyof Api> = ReturnType<Api[Method]>;

/** How long a caller is kept while an outbox catches up. The outbox goes on after that regardless. */
const HANDOVER_WAIT_MS = 5 * SECOND;

/**
 * One team: its config, rosters, jobs, board, requests and log. It decides in its own SQLite, and never awaits a
 * member.
 */
export class Team extends DurableObject<Env> implements Api {
  #runtime: TeamRuntime | null = null;

  applyConfig(...[identity, change]: In<"applyConfig">): Out<"applyConfig"> {
    return toResult(async () => {
      // A change that expects a version is for a team that exists, and must not create one.
      const runtime = change.if_version === undefined ? (this.#stored() ?? this.#create()) : this.#live;
      if (runtime.team.isErasing.value) throw noSuchTeam();
      const { told, ...outcome } = runtime.change((team) => applyConfig(team, identity, change));
      await runtime.team.toMembers.delivered(told, HANDOVER_WAIT_MS);
      return outcome;
    });
  }

  readVersion(...[version]: In<"readVersion">): Out<"readVersion"> {
    return this.#read((team) => requireVersion(team, version));
  }

  listVersions(...[query]: In<"listVersions">): Out<"listVersions"> {
    return this.#read((team) => versionPage(team, query));
  }

  readConfig(): Out<"readConfig"> {
    return this.#read((team) => team.versionedConfig);
  }

  erase(): Out<"erase"> {
    return toResult(async () => {
      const runtime = this.#stored();
      if (!runtime?.team.storedConfig.value) throw noSuchTeam();
      if (!runtime.team.isErasing.value) runtime.change(beginErasure);
      for (const socket of this.ctx.getWebSockets()) socket.close(1000, "The team was deleted.");
      await runtime.news.until(() => runtime.isErased, HANDOVER_WAIT_MS);
      return null;
    });
  }

  flushRecords(): Out<"flushRecords"> {
    return toResult(async () => {
      this.#live.change(syncUsage);
      if (await this.#flushD1()) return null;
      throw new Refusal(
        "unavailable",
        "D1 is not taking the team's writes. Nothing is lost: try again shortly.",
      );
    });
  }

  status(...[filter]: In<"status">): Out<"status"> {
    return this.#read((team) => statusView(team, filter));
  }

  openJob(...[opening]: In<"openJob">): Out<"openJob"> {
    return this.#change((team) => jobView(team, openJob(team, opening)), opening.revision);
  }

  findJob(...[idempotency]: In<"findJob">): Out<"findJob"> {
    return this.#read((team) => {
      const job = findJob(team, idempotency);
      return job && jobView(team, job);
    });
  }

  readJob(...[id, waitSeconds]: In<"readJob">): Out<"readJob"> {
    return toResult(async () => {
      await this.#live.untilAtRest(id, waitSeconds * SECOND);
      return jobView(this.#live.team, requireJob(this.#live.team, id));
    });
  }

  listJobs(...[{ thread, status, user, ...query }]: In<"listJobs">): Out<"listJobs"> {
    return this.#read((team) => team.jobs.page(query, { thread, status, user }, (job) => jobView(team, job)));
  }

  steerJob(...[id, steering, idempotency]: In<"steerJob">): Out<"steerJob"> {
    return this.#changeJob(id, (team) => {
      const job = requireJob(team, id);
      if (!idempotency || !isRepeatedSteering(team, job, idempotency)) steerJob(team, job, steering);
    });
  }

  retryJob(...[id, idempotency]: In<"retryJob">): Out<"retryJob"> {
    return this.#change((team) => jobView(team, retryJob(team, requireJob(team, id), idempotency)));
  }

  readArchive(...[id]: In<"readArchive">): Out<"readArchive"> {
    return this.#read((team) => archiveOf(team, requireJob(team, id)));
  }

  gradeJob(...[id, rubric]: In<"gradeJob">): Out<"gradeJob"> {
    return this.#change((team) => jobView(team, gradeJob(team, requireJob(team, id), rubric)));
  }

  cancelJob(...[id, by]: In<"cancelJob">): Out<"cancelJob"> {
    return this.#changeJob(id, (team) => cancelJob(team, requireJob(team, id), by));
  }

  trigger(...[trigger]: In<"trigger">): Out<"trigger"> {
    return this.#change((team) => team.channels.perform(trigger));
  }

  listEvents(...[query]: In<"listEvents">): Out<"listEvents"> {
    return this.#read((team) => eventPage(team, query));
  }

  announce(...[{ type, data }]: In<"announce">): Out<"announce"> {
    return this.#change((team) => {
      team.emit(type, {}, data);
      return null;
    });
  }

  listThreads(...[query]: In<"listThreads">): Out<"listThreads"> {
    return this.#read((team) => team.threads.page(query, {}, (thread) => threadView(team, thread)));
  }

  deleteThread(...[key]: In<"deleteThread">): Out<"deleteThread"> {
    return toResult(async () => {
      const members = this.#live.change((team) => deleteThread(team, key));
      const { toMembers, toOutside } = this.#live.team;
      await Promise.all([
        toMembers.delivered(members, HANDOVER_WAIT_MS),
        toOutside.delivered([CLEANUP_LANE], HANDOVER_WAIT_MS),
        this.#flushD1(),
      ]);
      return null;
    });
  }

  layerOf(...[thread]: In<"layerOf">): Out<"layerOf"> {
    return this.#read((team) => layerOf(team, thread));
  }

  openLayer(...[thread]: In<"openLayer">): Out<"openLayer"> {
    return this.#change((team) => openLayer(team, thread));
  }

  listMembers(...[thread, query]: In<"listMembers">): Out<"listMembers"> {
    return this.#read((team) => memberPage(team, thread, query));
  }

  readMember(...[thread, name]: In<"readMember">): Out<"readMember"> {
    return this.#read((team) => memberView(team, requireSeat(team, thread, name)));
  }

  addMember(...[thread, input]: In<"addMember">): Out<"addMember"> {
    return this.#change((team) => {
      const created = addMember(team, thread, input);
      return { created, member: memberView(team, requireSeat(team, thread, input.name)) };
    });
  }

  stopMember(...[thread, name]: In<"stopMember">): Out<"stopMember"> {
    return this.#change((team) => {
      const seat = requireSeat(team, thread, name);
      touchThread(team, thread);
      shutDown(team, enlist(team, seat), "person");
      return memberView(team, seat);
    });
  }

  listInbox(...[thread, name, query]: In<"listInbox">): Out<"listInbox"> {
    return this.#read((team) => inboxPage(team, requireSeat(team, thread, name), query));
  }

  locateMember(...[thread, name]: In<"locateMember">): Out<"locateMember"> {
    return this.#read((team) => addressOf(team, requireSeat(team, thread, name)));
  }

  createTask(...[thread, task]: In<"createTask">): Out<"createTask"> {
    return this.#change((team) => createTaskByPerson(team, thread, task).record);
  }

  editTask(...[id, edit]: In<"editTask">): Out<"editTask"> {
    return this.#change((team) => editTaskByPerson(team, id, edit).record);
  }

  listRequests(...[{ thread, job_id, status, ...query }]: In<"listRequests">): Out<"listRequests"> {
    return this.#read((team) =>
      team.requests.page(query, { thread, job_id, status }, (request) => request.record),
    );
  }

  readRequest(...[id]: In<"readRequest">): Out<"readRequest"> {
    return this.#read((team) => requireRequest(team, id).record);
  }

  decideRequest(...[id, decision, by]: In<"decideRequest">): Out<"decideRequest"> {
    return this.#change((team) => {
      const request = requireRequest(team, id);
      decide(team, request, decision, by);
      return request.record;
    });
  }

  listRuntimeTasks(
    ...[{ thread, job_id, status, ...query }]: In<"listRuntimeTasks">
  ): Out<"listRuntimeTasks"> {
    return this.#read((team) => team.runs.page(query, { thread, job_id, status }, (run) => run.record));
  }

  readRuntimeTask(...[id]: In<"readRuntimeTask">): Out<"readRuntimeTask"> {
    return this.#read((team) => requireRun(team, id).record);
  }

  readRuntimeTaskOutput(...[id]: In<"readRuntimeTaskOutput">): Out<"readRuntimeTaskOutput"> {
    return this.#read((team) => outputOf(team, requireRun(team, id)));
  }

  async record(...[journal]: In<"record">): Out<"record"> {
    this.#serving()?.change((team) => applyJournal(team, journal));
  }

  async operate(...[journal, request]: In<"operate">): Out<"operate"> {
    const verdict = this.#serving()?.change((team) => {
      applyJournal(team, journal);
      return operate(team, journal.member_id, request);
    });
    return verdict ?? { ok: false, error: { code: "not_found", message: noSuchTeam().message } };
  }

  async permit(...[journal, request]: In<"permit">): Out<"permit"> {
    const inputs = this.#serving()?.team.inputs;
    const preload = request.first ? await inputs?.forNewQuery() : undefined;
    const allowance = await inputs?.allowance();
    const runtime = this.#serving();
    if (!runtime || !allowance)
      return { status: "denied", reason: "The team was deleted.", through_seq: Number.MAX_SAFE_INTEGER };
    const context = { allowance, preload, watched: runtime.isWatched };
    return runtime.change((team) => permit(team, applyJournal(team, journal), request, context));
  }

  taskId(...[jobId, reference]: In<"taskId">): Out<"taskId"> {
    return this.#read((team) => requireTask(team, requireJob(team, jobId), reference).id);
  }

  async taskToComplete(...[memberId, jobId, id]: In<"taskToComplete">): Out<"taskToComplete"> {
    const team = this.#serving()?.team;
    const actor = team && actorOf(team, memberId, jobId);
    return actor ? taskToComplete(actor, id) : null;
  }

  async storeOutput(...[jobId, id, text]: In<"storeOutput">): Out<"storeOutput"> {
    this.#serving()?.change((team) => team.jobs.get(jobId) && storeOutput(team, jobId, id, text));
  }

  readOutput(...[memberId, id, offset]: In<"readOutput">): Out<"readOutput"> {
    return this.#read((team) => readOutput(team, team.members.get(memberId)?.thread ?? "", id, offset));
  }

  async stream(...[memberId, update]: In<"stream">): Out<"stream"> {
    const runtime = this.#serving();
    const member = runtime?.team.members.get(memberId);
    if (!runtime || !member) return false;
    runtime.team.live.pass(member, update);
    return runtime.isWatched;
  }

  /** A watcher's socket. It is hibernatable, so an open stream does not keep the team awake. */
  override fetch(request: Request): Response {
    const runtime = this.#serving();
    if (!runtime) return new Response(null, { status: 404 });
    const { 0: client, 1: server } = new WebSocketPair();
    acceptWatcher(this.ctx, server, request);
    for (const message of runtime.team.live.greeting()) server.send(JSON.stringify(message));
    return new Response(null, { status: 101, webSocket: client });
  }

  override webSocketClose(socket: WebSocket): void {
    socket.close();
  }

  override alarm(): Promise<void> {
    return handleAlarm(this.ctx.storage, () => this.#stored()?.pump);
  }

  #read<T>(work: (team: TeamStore) => T): Promise<Result<T>> {
    return toResult(() => work(this.#live.team));
  }

  /** A change that is asked for from outside. `revision` is the team's, if the caller has just read it from D1. */
  #change<T>(work: (team: TeamStore) => T, revision?: string | null): Promise<Result<T>> {
    return this.#read((team) => {
      team.inputs.noteCall(revision);
      return this.#live.change(work);
    });
  }

  /** Shows the job as the change left it once settled. */
  #changeJob(id: string, work: (team: TeamStore) => void): Out<"readJob"> {
    return this.#read((team) => {
      team.inputs.noteCall();
      this.#live.change(work);
      return jobView(team, requireJob(team, id));
    });
  }

  #flushD1(): Promise<boolean> {
    const { team, pump } = this.#live;
    team.toD1.hurry(D1_LANE);
    pump.wake();
    return team.toD1.delivered([D1_LANE], HANDOVER_WAIT_MS);
  }

  get #live(): TeamRuntime {
    const runtime = this.#serving();
    if (!runtime) throw noSuchTeam();
    return runtime;
  }

  /** Null before the team is configured, and once its erasure has begun. */
  #serving(): TeamRuntime | null {
    const runtime = this.#stored();
    return runtime?.team.storedConfig.value && !runtime.team.isErasing.value ? runtime : null;
  }

  /**
   * The runtime, if this team has storage. Only `applyConfig` creates that, so a late call cannot bring an erased
   * team back.
   */
  #stored(): TeamRuntime | null {
    if (this.#runtime) return this.#runtime.isErased ? null : this.#runtime;
    return schemaVersion(this.ctx.storage.sql) > 0 ? this.#create() : null;
  }

  #create(): TeamRuntime {
    if (this.#runtime?.isErased) throw noSuchTeam();
    this.#runtime = new TeamRuntime(this.ctx, this.env);
    return this.#runtime;
  }
}

function noSuchTeam(): Refusal {
  return new Refusal("not_found", "There is no such team. Create it with PUT /v1/teams/{team}.");
}
