import { dispatcherOf } from "../platform/dispatcher.ts";
import type { Env } from "../platform/env.ts";
import { logError } from "../platform/log.ts";
import { type AlarmTask, Pump } from "../platform/pump.ts";
import { migrate } from "../platform/schema.ts";
import { Signal } from "../platform/signal.ts";
import { SECOND } from "../util/limits.ts";
import { ChannelHost } from "./channels/host.ts";
import { predatesVersions, startVersions } from "./configure.ts";
import { applyRetention } from "./erasure.ts";
import { failJob } from "./jobs/end.ts";
import { expire } from "./jobs/requests.ts";
import { giveUpOnLateUsage, syncUsage } from "./jobs/spending.ts";
import { resend } from "./members/mail.ts";
import { MemberCalls } from "./outboxes/member-calls.ts";
import { D1_LANE } from "./outboxes/transports.ts";
import { settle } from "./settle.ts";
import { TEAM_MIGRATIONS } from "./storage/schema.ts";
import { TeamStore, type TimerKind } from "./storage/store.ts";
import { sendLive, sendStored } from "./watchers.ts";

const ERASE_RETRY_MS = 5 * SECOND;

/** What each kind of timer does when it fires. */
const ON_TIMER: Record<TimerKind, (team: TeamStore, subject: string) => void> = {
  deadline(team, jobId) {
    const job = team.jobs.get(jobId);
    if (!job) return;
    const message = `The job has run for its ${job.budget.seconds} seconds. Raise its budget.seconds.`;
    failJob(team, job, { code: "budget_exceeded", message });
  },
  expiry: (team, requestId) => expire(team, team.requests.get(requestId)),
  resend,
  usage: syncUsage,
  late_usage: giveUpOnLateUsage,
  line(team) {
    team.unsettled.line = true;
  },
  retention: applyRetention,
};

/** A Team's store, with what drives it: transactions that settle, its alarm, and those who wait for news. */
export class TeamRuntime {
  readonly team: TeamStore;
  readonly pump: Pump;
  /** Notified when a job has changed status, and when the team is erased. */
  readonly news = new Signal();
  isErased = false;
  readonly #ctx: DurableObjectState;
  #announcedSeq: number;
  readonly #memberCalls: MemberCalls;

  constructor(ctx: DurableObjectState, env: Env) {
    migrate(ctx.storage, TEAM_MIGRATIONS);
    const team: TeamStore = new TeamStore(ctx.storage, env, {
      onTimer(kind, subject) {
        ON_TIMER[kind](team, subject);
        settle(team);
      },
      openChannels: (store) => new ChannelHost(store),
      broadcast: (message) => sendLive(ctx, message),
    });
    this.team = team;
    this.#ctx = ctx;
    this.#announcedSeq = team.events.lastSeq;
    this.#memberCalls = new MemberCalls(team);
    this.pump = new Pump(ctx.storage, [
      team.timers,
      this.#memberCalls,
      team.toQueue,
      team.toD1,
      team.toOutside,
      this.#erasure(),
    ]);
    // Timers and transports start transactions too, so watchers are told after any that commits.
    team.db.register({ release: () => this.#announce(), discard: () => {} });
    if (predatesVersions(team))
      this.change(() => {
        for (const copy of startVersions(team)) team.toD1.put(D1_LANE, copy);
      });
  }

  get isWatched(): boolean {
    return this.#ctx.getWebSockets().length > 0;
  }

  /** Every change to a team goes through here. What wakes a member leaves at once, and all else with the alarm. */
  change<T>(work: (team: TeamStore) => T): T {
    const { team } = this;
    const result = team.db.transaction(() => {
      const value = work(team);
      settle(team);
      return value;
    });
    this.pump.wakeAndStart([this.#memberCalls.toIdle, team.toQueue]);
    return result;
  }

  /** Waits until a job has ended or needs input, for at most `timeoutMs`. */
  async untilAtRest(jobId: string, timeoutMs: number): Promise<void> {
    const isAtRest = (): boolean =>
      this.isErased || !this.team.jobs.has("id = ? AND status = 'running'", jobId);
    await this.news.until(isAtRest, timeoutMs);
  }

  #announce(): void {
    const seq = this.team.events.lastSeq;
    if (seq === this.#announcedSeq) return;
    sendStored(this.#ctx, this.team.db, { after: this.#announcedSeq, seq });
    this.#announcedSeq = seq;
    if (this.team.takeStatusNews()) this.news.notify();
  }

  /** Once the members and D1 have confirmed their erasure, the workspace goes, and last this object's own storage. */
  #erasure(): AlarmTask {
    const { team } = this;
    let notBefore: number | null = 0;
    const erase = async (): Promise<void> => {
      notBefore = null;
      try {
        await dispatcherOf(team.env, team.identity).forgetTeam(team.identity.team_id);
        await team.env.WORKSPACE.getByName(team.identity.team_id).erase();
      } catch (error) {
        logError("erase.failed", error, { ...team.identity });
        notBefore = Date.now() + ERASE_RETRY_MS;
        return;
      }
      this.pump.stop();
      this.isErased = true;
      await this.#ctx.storage.deleteAll();
      this.news.notify();
    };
    return {
      dueAt: () => (team.isErasing.value && team.toMembers.isEmpty && team.toD1.isEmpty ? notBefore : null),
      start: () => [erase()],
    };
  }
}
