import { DurableObject } from "cloudflare:workers";
import type { Env } from "../platform/env.ts";
import { handleAlarm } from "../platform/pump.ts";
import { schemaVersion } from "../platform/schema.ts";
import type { MessageEnvelope } from "../records/mail.ts";
import type { MemberPrompt, Message } from "../records/messages.ts";
import type { Page, PageQuery } from "../records/page.ts";
import type { MemberReads } from "../records/rpc/team.ts";
import type {
  MemberAddress,
  MemberCommand,
  MemberIdentity,
  OutboxItem,
  TeammateApi,
} from "../records/rpc/teammate.ts";
import { type Result, toResult } from "../util/errors.ts";
import { previewPrompt, promptInUse } from "./prompting.ts";
import { TeammateRuntime } from "./runtime.ts";

/** One member of one thread: its messages, its inbox, and the loop that works through them. */
export class Teammate extends DurableObject<Env> implements TeammateApi, MemberReads {
  #runtime: TeammateRuntime | null = null;
  /** Makes later commands be ignored: those that a Team sent just before it crashed can arrive after its `erase`. */
  #isErased = false;

  async deliver(identity: MemberIdentity, commands: OutboxItem<MemberCommand>[]): Promise<void> {
    if (commands.some(({ item }) => item.type === "erase")) return this.#erase();
    if (this.#isErased) return;
    this.#runtime ??= new TeammateRuntime(this.ctx.storage, this.env);
    this.#runtime.deliver(identity, commands);
  }

  async notify(envelope: MessageEnvelope): Promise<void> {
    this.#existing()?.notify(envelope);
  }

  async wake(callId: string): Promise<void> {
    this.#existing()?.member.runnerCalls.wake(callId);
  }

  async listMessages(query: PageQuery): Promise<Result<Page<Message>>> {
    return toResult(() => this.#existing()?.member.transcript.page(query) ?? { data: [], next_cursor: null });
  }

  async readPrompt(address: MemberAddress): Promise<Result<MemberPrompt>> {
    const member = this.#existing()?.member;
    const isCurrent = member?.state.query || member?.assignment.value?.version === address.version;
    return toResult(() => (member && isCurrent && promptInUse(member)) || previewPrompt(this.env, address));
  }

  async flushJournal(): Promise<Result<null>> {
    return toResult(async () => {
      await this.#existing()?.member.journal.hurry();
      return null;
    });
  }

  override alarm(): Promise<void> {
    return handleAlarm(this.ctx.storage, () => this.#existing()?.pump);
  }

  /**
   * The runtime, if this member has storage. Only Team's commands create that, so a late notification cannot bring
   * an erased member back.
   */
  #existing(): TeammateRuntime | null {
    if (!this.#runtime && !this.#isErased && schemaVersion(this.ctx.storage.sql) > 0) {
      this.#runtime = new TeammateRuntime(this.ctx.storage, this.env);
    }
    return this.#runtime;
  }

  async #erase(): Promise<void> {
    const runtime = this.#existing();
    runtime?.halt();
    this.#runtime = null;
    this.#isErased = true;
    await runtime?.member.runnerCalls.flush();
    await this.ctx.storage.deleteAll();
  }
}
