import { MINUTE, OBJECT_LIMITS, SECOND } from "../util/limits.ts";
import { logError } from "./log.ts";

/** Stored work that an object's alarm gets done. */
export interface AlarmTask {
  /** When there is next something to start, or null. Work in flight does not count. */
  dueAt(): number | null;
  /** Starts what is due. Failures are the task's own to store and retry. */
  start(now: number): Promise<void>[];
}

/**
 * An object's alarm handler. If its storage cannot be opened, as after a rollback to an older release, it
 * keeps an alarm set: the platform would drop a failing one, and open work would never resume.
 */
export async function handleAlarm(
  storage: DurableObjectStorage,
  open: () => Pump | undefined,
): Promise<void> {
  try {
    await open()?.run();
  } catch (error) {
    logError("alarm.failed", error);
    await storage.setAlarm(Date.now() + MINUTE);
  }
}

/** After a task throws, which is a bug, it is not asked again for this long. */
const PAUSE_AFTER_BUG_MS = 5 * SECOND;

/** The platform rings an interrupted alarm again, so work that ends this soon needs no recovery alarm written. */
const QUICK_ALARM_MS = SECOND;
/** An alarm that is this overdue is no longer counted on. */
const LOST_ALARM_MS = MINUTE;

/**
 * Shares an object's one alarm among its tasks.
 *
 * Loops start from the alarm, never inside a caller's request, because chains of calls between objects
 * are limited in depth. While work is in flight an alarm is always ringing or armed, so the work resumes
 * if the object dies. With nothing to do, no alarm and no timer remains, and the object can hibernate.
 */
export class Pump {
  readonly #storage: DurableObjectStorage;
  #tasks: AlarmTask[];
  /** Ends the wait of a running alarm, so that it looks at its tasks again. */
  #resume = (): void => {};
  #timer: { at: number; id: ReturnType<typeof setTimeout> } | null = null;
  readonly #pausedUntil = new Map<AlarmTask, number>();
  #inFlight = 0;
  /** When an alarm is to take over the work that is in flight between runs. */
  #adoptAt = 0;
  #isRunning = false;
  #isStopped = false;
  /** Undefined until this instance has set the alarm. */
  #armedAt: number | null | undefined;
  /** The time of the alarm that rang last. The platform takes setting that again for no change, and never rings it. */
  #spentTime: number | null = null;

  constructor(storage: DurableObjectStorage, tasks: AlarmTask[]) {
    this.#storage = storage;
    this.#tasks = tasks;
  }

  /** Call after storing work, with no await between: the alarm then commits with it. */
  wake(): void {
    if (this.#isStopped) return;
    if (this.#isRunning) this.#resume();
    else if (this.#inFlight === 0) this.#arm(this.#nextDue());
    else this.#arm(Math.min(this.#nextDue() ?? Infinity, this.#adoptAt));
  }

  /**
   * Like `wake`, but starts some tasks without waiting for the alarm. Only for hand-overs whose receiver
   * stores them and calls nothing further, so that no chain of calls can grow.
   */
  wakeAndStart(tasks: AlarmTask[]): void {
    if (!this.#isRunning && !this.#isStopped) {
      if (this.#inFlight === 0) this.#adoptAt = Date.now() + OBJECT_LIMITS.recoveryAlarmMs;
      this.#startDue(tasks);
    }
    this.wake();
  }

  /** The alarm handler. Work still in flight when it returns carries on under the next alarm. */
  async run(): Promise<void> {
    const endAt = Date.now() + OBJECT_LIMITS.alarmSliceMs;
    // An instance that did not set this alarm may be one of the platform's few retries, after a crash.
    const rearmAt = Date.now() + (this.#armedAt === undefined ? 0 : QUICK_ALARM_MS);
    this.#spentTime = this.#armedAt ?? Date.now();
    this.#isRunning = true;
    this.#armedAt = null;
    try {
      for (let starts = 0; starts < OBJECT_LIMITS.startsPerAlarm && Date.now() < endAt; ) {
        starts += this.#startDue(this.#tasks);
        if (this.#inFlight === 0 || this.#isStopped) break;
        if (this.#armedAt === null && Date.now() >= rearmAt)
          this.#arm(Date.now() + OBJECT_LIMITS.recoveryAlarmMs);
        const wakeAt = Math.min(this.#nextDue() ?? endAt, this.#armedAt === null ? rearmAt : endAt, endAt);
        await this.#untilWoken(wakeAt);
      }
    } finally {
      this.#isRunning = false;
      this.#clearTimer();
      this.#adoptAt = Date.now();
      // The recovery alarm may have passed while this one ran, so it is always replaced.
      if (this.#armedAt !== null) this.#armedAt = undefined;
      this.wake();
    }
  }

  /** For an object that is being erased: starts nothing more, and leaves no alarm. */
  stop(): void {
    void this.#storage.deleteAlarm();
    this.#tasks = [];
    this.#isStopped = true;
    this.#resume();
  }

  /**
   * Waits for `wake`, or until `latest`. A timer that is set for then or sooner is kept, since a step wakes the pump
   * several times.
   */
  #untilWoken(latest: number): Promise<void> {
    if (!this.#timer || this.#timer.at > latest) {
      this.#clearTimer();
      const onTime = (): void => {
        this.#timer = null;
        this.#resume();
      };
      this.#timer = { at: latest, id: setTimeout(onTime, Math.max(0, latest - Date.now())) };
    }
    return new Promise((resolve) => {
      this.#resume = resolve;
    });
  }

  #clearTimer(): void {
    if (this.#timer) clearTimeout(this.#timer.id);
    this.#timer = null;
  }

  #startDue(tasks: AlarmTask[]): number {
    const now = Date.now();
    const before = this.#inFlight;
    for (const task of tasks) {
      if ((this.#dueAt(task) ?? Infinity) > now) continue;
      try {
        for (const work of task.start(now)) void this.#track(task, work);
      } catch (error) {
        this.#pause(task, error);
      }
    }
    return this.#inFlight - before;
  }

  async #track(task: AlarmTask, work: Promise<void>): Promise<void> {
    this.#inFlight++;
    await work.catch((error: unknown) => this.#pause(task, error));
    this.#inFlight--;
    this.wake();
  }

  #pause(task: AlarmTask, error: unknown): void {
    // Work that was in flight when its object was erased finds no tables, which is no fault.
    if (this.#isStopped) return;
    logError("alarm_task.failed", error);
    this.#pausedUntil.set(task, Date.now() + PAUSE_AFTER_BUG_MS);
  }

  #dueAt(task: AlarmTask): number | null {
    const dueAt = task.dueAt();
    return dueAt === null ? null : Math.max(dueAt, this.#pausedUntil.get(task) ?? 0);
  }

  #nextDue(): number | null {
    const times = this.#tasks.map((task) => this.#dueAt(task)).filter((time) => time !== null);
    return times.length > 0 ? Math.min(...times) : null;
  }

  /**
   * Sets the alarm, unless one is about to ring anyway: moving that costs a write, and its run will set the right
   * one.
   */
  #arm(time: number | null): void {
    const now = Date.now();
    const armedAt = this.#armedAt ?? Infinity;
    const latest = Math.min(Math.max(time ?? Infinity, now), now + OBJECT_LIMITS.recoveryAlarmMs);
    const servesAsWell = time === this.#armedAt || armedAt <= latest;
    if (servesAsWell && armedAt > now - LOST_ALARM_MS) return;
    this.#armedAt = time === null ? null : Math.max(time, now);
    if (this.#armedAt !== null && this.#armedAt === this.#spentTime) this.#armedAt++;
    void (this.#armedAt === null ? this.#storage.deleteAlarm() : this.#storage.setAlarm(this.#armedAt));
  }
}
