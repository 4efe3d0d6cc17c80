import { note } from "../loop/frames.ts";
import { textBlock } from "../loop/history.ts";
import type { FrozenPrompt } from "../loop/prompt.ts";
import { Catalog } from "../model/catalog.ts";
import { Database } from "../platform/database.ts";
import type { Env } from "../platform/env.ts";
import type { LogFields } from "../platform/log.ts";
import { Sequence } from "../platform/sequence.ts";
import { StoredValue } from "../platform/stored-value.ts";
import type { EventData, EventType } from "../records/event-types.ts";
import type { MessageEnvelope } from "../records/mail.ts";
import type { Permissions } from "../records/permissions.ts";
import type { Assignment, MemberIdentity } from "../records/rpc/teammate.ts";
import { Inbox } from "./inbox.ts";
import { Journal } from "./journal.ts";
import { RunnerCalls } from "./runner-calls.ts";
import { firstMemberState, type MemberState, NOTHING_TOLD, type Told } from "./state.ts";
import { Transcript } from "./transcript.ts";
import { ContextTrial } from "./trial.ts";

/**
 * All that one teammate stores. The state, the transcript and the journal change in memory, and `commit`
 * stores the three together. Code keeps them consistent at every await, so a commit is always safe.
 */
export class Member {
  readonly env: Env;
  readonly db: Database;
  readonly sequence: Sequence;
  readonly catalog: Catalog;
  readonly inbox: Inbox;
  readonly transcript: Transcript;
  readonly trial: ContextTrial;
  readonly journal: Journal;
  readonly runnerCalls: RunnerCalls;
  readonly assignment: StoredValue<Assignment | null>;
  /** The newest permissions that Team has told of, which may be newer than the assignment's. */
  readonly latestPermissions: StoredValue<{ version: number; permissions: Permissions } | null>;
  readonly prompt: StoredValue<FrozenPrompt | null>;
  readonly told: StoredValue<Told>;
  readonly #state: StoredValue<MemberState>;
  readonly #wake: () => void;

  constructor(storage: DurableObjectStorage, env: Env, wake: () => void) {
    this.env = env;
    this.db = new Database(storage);
    this.sequence = new Sequence(this.db);
    this.catalog = new Catalog(env.MODEL_PRICES);
    this.#state = new StoredValue(this.db, "state", firstMemberState);
    this.assignment = new StoredValue(this.db, "assignment", () => null);
    this.latestPermissions = new StoredValue(this.db, "permissions", () => null);
    this.prompt = new StoredValue(this.db, "prompt", () => null);
    this.told = new StoredValue(this.db, "told", () => NOTHING_TOLD);
    this.inbox = new Inbox(this.db);
    this.transcript = new Transcript(this.db, () => this.state.live);
    this.trial = new ContextTrial(this);
    this.journal = new Journal(this.db, this.sequence, {
      memberId: () => this.identity.member_id,
      team: () => env.TEAM.getByName(this.identity.team_id),
      commit: () => this.commit(),
      wake,
    });
    this.#wake = wake;
    this.runnerCalls = new RunnerCalls(this);
  }

  get state(): MemberState {
    return this.#state.value;
  }

  get identity(): MemberIdentity {
    if (!this.state.identity)
      throw new Error("A teammate was asked to work before Team had told it who it is.");
    return this.state.identity;
  }

  get logFields(): LogFields {
    const { identity, query } = this.state;
    return {
      tenant: identity?.tenant,
      team: identity?.team,
      member: identity?.member_id,
      job: query?.job_id,
    };
  }

  /** Runs `work`, and stores it with everything changed in memory so far: all of it, or none. */
  commit(work?: () => void): void {
    this.db.transaction(() => {
      work?.();
      this.transcript.write();
      this.journal.write();
      // A member that is idle or waiting has no next write to delete them with.
      if (this.state.query?.is_waiting !== false) this.journal.forgetAcknowledged();
      this.#state.set(this.state);
    });
    this.#wake();
  }

  emit<Type extends EventType>(jobId: string, event: Type, data: EventData[Type]): void {
    this.journal.record({ type: "event", job_id: jobId, event, data });
  }

  /** Adds a note from Kumi to the conversation. */
  tell(jobId: string, text: string): void {
    this.transcript.append("user", [textBlock(note(text))], jobId);
  }

  /** Marks mail as read, here and for Team. Call within `commit`. */
  consume(envelopes: MessageEnvelope[]): void {
    if (envelopes.length === 0) return;
    this.inbox.markRead(envelopes);
    this.journal.record({ type: "consumed", ids: envelopes.map((envelope) => envelope.id) });
  }
}
