import type { CommandOrder, CommandState } from "../../records/rpc/runners.ts";
import { RUNNER_LIMITS } from "../../records/runners.ts";
import type { Secrets } from "../../records/secrets.ts";
import { loadSecrets } from "../../store/secrets.ts";
import { Refusal } from "../../util/errors.ts";
import { HOUR } from "../../util/limits.ts";
import type { Containers } from "./containers.ts";
import type { Runs } from "./runs.ts";
import type { DispatcherStore, RunRow } from "./store.ts";

/** How long a release is remembered, in case its command's order arrives after it. No call is as late as this. */
const RELEASES_KEPT_MS = HOUR;

/** Queues members' commands, and keeps each outcome until its caller releases it. */
export class Commands {
  readonly #store: DispatcherStore;
  readonly #runs: Runs;
  readonly #containers: Containers;
  /** For each command that is printing, its team's secrets once its earlier progress has been sent. */
  readonly #streams = new Map<string, Promise<Secrets>>();

  constructor(store: DispatcherStore, runs: Runs, containers: Containers) {
    this.#store = store;
    this.#runs = runs;
    this.#containers = containers;
  }

  async run(order: CommandOrder): Promise<CommandState> {
    const store = this.#store;
    store.commit(() => {
      if (store.runs.get(order.id) || store.db.first("SELECT 1 FROM releases WHERE id = ?", order.id)) return;
      this.#containers.startFor(order);
      this.#runs.add(order.id, { ...order, kind: "command" });
      this.#runs.dispatch();
    });
    const state = await this.await(order.id);
    if (state) return state;
    throw new Refusal("conflict", "The command has been stopped.");
  }

  /** Waits a short while for a command to end. If it has not, its caller is woken when there is news. */
  async await(id: string): Promise<CommandState | null> {
    const store = this.#store;
    const isUnderWay = (): boolean => ["offered", "running"].includes(store.runs.get(id)?.stage ?? "");
    await store.changed.until(() => !isUnderWay(), RUNNER_LIMITS.heldMs);
    return store.commit(() => {
      const run = store.runs.get(id);
      if (!run) return null;
      if (run.outcome) return { stage: "ended", outcome: run.outcome };
      run.is_awaited = true;
      return { stage: run.stage === "running" ? "running" : "queued" };
    });
  }

  /** Forgets commands whose outcomes nobody will ask for, and stops those that have not ended. */
  release(ids: string[]): void {
    const { runs, db } = this.#store;
    this.#store.commit(() => {
      db.run("DELETE FROM releases WHERE at < ?", Date.now() - RELEASES_KEPT_MS);
      for (const id of ids) {
        db.run("INSERT OR IGNORE INTO releases VALUES (?, ?)", id, Date.now());
        const run = runs.get(id);
        if (!run) continue;
        run.is_released = true;
        if (run.stage === "ended") runs.delete(run);
        else this.#runs.stop(run);
      }
      this.#runs.dispatch();
    });
  }

  /** Passes output on to whoever watches the team, in order. Nothing depends on it, so a failure is dropped. */
  async stream({ id, order }: RunRow, text: string): Promise<void> {
    if (order.kind !== "command") return;
    const { env } = this.#store;
    const { member_id, job_id, tool } = order.caller;
    const send = async (secrets: Secrets): Promise<Secrets> => {
      const data = { call_id: id, tool, text: secrets.redact(text) };
      await env.TEAM.getByName(order.identity.team_id).stream(member_id, {
        type: "tool.progress",
        job_id,
        data,
      });
      return secrets;
    };
    const sent = (this.#streams.get(id) ?? loadSecrets(env, order.identity)).then(send);
    this.#streams.set(id, sent);
    await sent.catch(() => this.endStream(id));
  }

  endStream(id: string): void {
    this.#streams.delete(id);
  }
}
