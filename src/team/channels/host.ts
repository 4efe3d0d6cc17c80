import { logError } from "../../platform/log.ts";
import type { Transport } from "../../platform/outbox.ts";
import { StoredValue } from "../../platform/stored-value.ts";
import type { TeamEvent } from "../../records/events.ts";
import { Refusal } from "../../util/errors.ts";
import { type EgressItem, egressTransport } from "../outboxes/egress.ts";
import type { TeamChannels, TeamStore } from "../storage/store.ts";
import { type TeamAction, type TeamListener, teamListeners } from "./listener.ts";
import { portOf, type TeamPort } from "./port.ts";

/** Runs the deployment's channels inside one Team. */
export class ChannelHost implements TeamChannels {
  readonly egress: Transport<EgressItem>;
  readonly #team: TeamStore;
  readonly #port: TeamPort;
  readonly #eventPort: TeamPort;
  readonly #listeners: TeamListener[];

  constructor(team: TeamStore) {
    this.#team = team;
    this.#port = portOf(team);
    // Undoing part of a transaction would freeze the records that the code which logged the event still holds.
    this.#eventPort = Object.create(this.#port, {
      attempt: { value: refuseNesting },
      transaction: { value: refuseNesting },
    });
    this.#listeners = teamListeners.of(team.env);
    this.egress = egressTransport(
      team,
      this.#port,
      this.#listeners.flatMap(({ senders = [] }) => senders),
    );
    this.#migrate();
  }

  perform(trigger: { type: string }): unknown {
    const actions: TeamAction<object, unknown>[] = this.#listeners.flatMap(({ actions = [] }) => actions);
    const action = actions.find(({ type }) => type === trigger.type);
    if (!action)
      throw new Refusal("unavailable", `No channel of this deployment has the action ${trigger.type}.`);
    return action.run(this.#port, trigger);
  }

  onEvent(event: TeamEvent): void {
    for (const listener of this.#listeners) {
      try {
        listener.onEvent?.(this.#eventPort, event);
      } catch (error) {
        logError("channel.failed", error, {
          ...this.#team.identity,
          channel: listener.name,
          event: event.type,
        });
      }
    }
  }

  onThreadDeleted(thread: string): void {
    for (const listener of this.#listeners) listener.onThreadDeleted?.(this.#port, thread);
  }

  onJobDeleted(jobId: string): void {
    for (const listener of this.#listeners) listener.onJobDeleted?.(this.#port, jobId);
  }

  #migrate(): void {
    const { db } = this.#team;
    for (const { name, migrations } of this.#listeners) {
      if (!migrations) continue;
      const version = new StoredValue(db, `channel_version:${name}`, () => 0);
      if (version.value >= migrations.length) continue;
      db.transaction(() => {
        for (const sql of migrations.slice(version.value)) db.run(sql);
        version.set(migrations.length);
      });
    }
  }
}

function refuseNesting(): never {
  throw new Error(
    "onEvent runs inside a transaction already. Enqueue an item, and make the change in its sender.",
  );
}
