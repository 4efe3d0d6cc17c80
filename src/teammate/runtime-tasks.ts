import { logError } from "../platform/log.ts";
import type { AlarmTask } from "../platform/pump.ts";
import { type Keyed, Table } from "../platform/table.ts";
import type { RuntimeTaskOutcome } from "../records/requests.ts";
import { CallSuspended } from "../records/rpc/runners.ts";
import type { RunOrder } from "../records/rpc/teammate.ts";
import type { ToolOutput } from "../records/tools.ts";
import { interruptedCall, runDetached } from "../tools/pipeline/pipeline.ts";
import { OUTCOME_UNKNOWN } from "../tools/pipeline/results.ts";
import { Unreachable } from "../util/errors.ts";
import { LOOP_LIMITS, SECOND } from "../util/limits.ts";
import type { Member } from "./member.ts";
import { applyModifiers, openSite } from "./site.ts";

const STOPPED = "The runtime task was stopped. It may have taken effect in part.";

interface Run extends Keyed {
  order: RunOrder;
  attempts: number;
  /** Set once something has begun that must not happen twice. */
  has_begun: boolean;
  not_before: number;
  /** Whether it waits for news from a runner. */
  is_suspended?: boolean;
  /** When another part first failed to answer it. */
  unreachable_since?: number | undefined;
}

/** Executes a member's runtime tasks, beside whatever query it is in. Team keeps their record. */
export class RuntimeTasks implements AlarmTask {
  readonly #member: Member;
  readonly #table: Table<Run>;
  readonly #running = new Map<string, AbortController>();
  /** The stored runs that are not running, so that asking when they are due costs no read. */
  #waiting: Pick<Run, "id" | "not_before" | "is_suspended">[] | null = null;

  constructor(member: Member) {
    this.#member = member;
    this.#table = new Table(member.db, "runs", {});
    member.db.register(this);
  }

  /** Call within `commit`. */
  add(order: RunOrder): void {
    this.#table.add({
      id: order.id,
      seq: this.#member.sequence.next(),
      order,
      attempts: 0,
      has_begun: false,
      not_before: 0,
    });
    this.discard();
  }

  /** Stops runs that Team has already recorded as killed. Call within `commit`. */
  stop(matches: (order: RunOrder) => boolean): void {
    for (const run of this.#table.where("true").filter(({ order }) => matches(order))) {
      this.#running.get(run.id)?.abort(new Error(STOPPED));
      this.#table.delete(run);
      this.#member.runnerCalls.release(run.id);
    }
    this.discard();
  }

  discard(): void {
    this.#waiting = null;
  }

  dueAt(): number | null {
    const times = [...this.#waitingRuns().values()];
    return times.length > 0 ? Math.min(...times) : null;
  }

  start(now: number): Promise<void>[] {
    return [...this.#waitingRuns()].filter(([, dueAt]) => dueAt <= now).map(([id]) => this.#attempt(id));
  }

  #waitingRuns(): Map<string, number> {
    this.#waiting ??= this.#table
      .where("true")
      .filter(({ id }) => !this.#running.has(id))
      .map(({ id, not_before, is_suspended }) => ({ id, not_before, is_suspended }));
    const ready = this.#waiting.filter(
      (run) => !run.is_suspended || this.#member.runnerCalls.hasNews(run.id),
    );
    return new Map(ready.map((run) => [run.id, run.not_before]));
  }

  async #attempt(id: string): Promise<void> {
    const { order, attempts, has_begun } = this.#table.require(id);
    if (has_begun || attempts >= LOOP_LIMITS.crashesInARow) {
      this.#member.emit(order.assignment.job.id, "tool.finished", interruptedCall(id, order.call.tool));
      return this.#end(id, "interrupted", { text: OUTCOME_UNKNOWN });
    }
    const controller = new AbortController();
    this.#running.set(id, controller);
    this.#update(id, {
      attempts: attempts + 1,
      not_before: Date.now() + SECOND * 2 ** attempts,
      is_suspended: false,
    });
    try {
      const output = await this.#execute(order, controller.signal);
      if (!controller.signal.aborted) this.#end(id, statusOf(output), output);
      else this.#reportStopped(id, output);
    } catch (error) {
      if (!(error instanceof CallSuspended)) {
        logError("run.failed", error, { ...this.#member.logFields, job: order.assignment.job.id });
        if (error instanceof Unreachable && !controller.signal.aborted) this.#waitOutOutage(id, attempts);
      } else if (!controller.signal.aborted) {
        this.#member.journal.record({ type: "run_waiting", id, pool: error.awaitedPool });
        this.#update(id, { attempts: 0, not_before: 0, is_suspended: true, unreachable_since: undefined });
      }
    } finally {
      this.#running.delete(id);
      this.discard();
    }
  }

  /** Takes back an attempt that an outage ended, for as long as a query would wait too. */
  #waitOutOutage(id: string, attempts: number): void {
    const now = Date.now();
    const { unreachable_since = now } = this.#table.require(id);
    const waited = now - unreachable_since;
    if (waited > LOOP_LIMITS.unreachableMs) return;
    this.#update(id, { attempts, unreachable_since, not_before: now + SECOND + waited / 2 });
  }

  async #execute(
    { id, call, approver, gate, assignment }: RunOrder,
    signal: AbortSignal,
  ): Promise<ToolOutput> {
    const member = this.#member;
    const context = () => ({ ...member.state.context, worktree: call.worktree });
    const site = await openSite(member, { assignment, signal, gate: () => gate, context });
    const cannotRepeat = (): void => this.#update(id, { has_begun: true });
    const waiter = member.runnerCalls.waiter(id);
    return runDetached(site, { id, name: call.tool, detached: true, approver, cannotRepeat, waiter }, call);
  }

  /** Gives Team the output of a run that it has already recorded as killed, and says if it finished after all. */
  #reportStopped(id: string, { text, is_error }: ToolOutput): void {
    this.#member.journal.record({
      type: "run_ended",
      id,
      status: is_error ? "killed" : "completed",
      preview: text,
    });
  }

  #update(id: string, change: Partial<Run>): void {
    this.discard();
    this.#member.commit(() => void Object.assign(this.#table.require(id), change));
  }

  #end(id: string, status: RuntimeTaskOutcome, { text, modifiers = [] }: ToolOutput): void {
    this.#member.commit(() => {
      this.#table.delete(this.#table.require(id));
      applyModifiers(this.#member, modifiers);
      this.#member.journal.record({ type: "run_ended", id, status, preview: text });
      this.#member.runnerCalls.release(id);
      this.discard();
    });
  }
}

function statusOf({ is_error, timed_out }: ToolOutput): RuntimeTaskOutcome {
  if (timed_out) return "timed_out";
  return is_error ? "failed" : "completed";
}
