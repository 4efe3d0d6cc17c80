import { handleAlarm } from "../../platform/pump.ts";
import { schemaVersion } from "../../platform/schema.ts";
import { type DispatcherApi, KEY_ID_HEADER } from "../../records/rpc/runners.ts";
import { toResult } from "../../util/errors.ts";
import { FileObject } from "../file-object.ts";
import { Dispatcher } from "./dispatcher.ts";

type In<Method extends keyof DispatcherApi> = Parameters<DispatcherApi[Method]>;
type Out<Method extends keyof DispatcherApi> = ReturnType<DispatcherApi[Method]>;

/**
 * The methods by which one instance of the Workspace class serves as a tenant's dispatcher, so that runners need no
 * class or binding of their own. Such an instance holds no files, and one that holds files is never asked these.
 */
export class DispatcherObject extends FileObject implements DispatcherApi {
  #dispatcher: Dispatcher | null = null;

  /** Accepts the WebSocket of a runner whose key the Worker has checked. */
  override async fetch(request: Request): Promise<Response> {
    const { 0: client, 1: server } = new WebSocketPair();
    this.#open().sockets.accept(server, request.headers.get(KEY_ID_HEADER) ?? "");
    return new Response(null, { status: 101, webSocket: client });
  }

  override async webSocketMessage(socket: WebSocket, message: string | ArrayBuffer): Promise<void> {
    await this.#existing()?.receive(socket, message);
  }

  /** The close is answered, because a runner that is stopping cannot exit while its socket is half open. */
  override webSocketClose(socket: WebSocket): void {
    socket.close();
    this.#existing()?.disconnected(socket);
  }

  override webSocketError(socket: WebSocket): void {
    this.#existing()?.disconnected(socket);
  }

  override alarm(): Promise<void> {
    return handleAlarm(this.ctx.storage, () => this.#existing()?.store.pump);
  }

  runCommand(...[order]: In<"runCommand">): Out<"runCommand"> {
    return toResult(() => this.#open().commands.run(order));
  }

  async awaitCommand(id: string): Out<"awaitCommand"> {
    return this.#existing()?.commands.await(id) ?? null;
  }

  async releaseCommands(ids: string[]): Out<"releaseCommands"> {
    this.#open().commands.release(ids);
  }

  startProcess(...[request]: In<"startProcess">): Out<"startProcess"> {
    return toResult(() => this.#open().processes.start(request));
  }

  writeProcess(...[id, line, options]: In<"writeProcess">): Out<"writeProcess"> {
    return toResult(() => this.#open().processes.write(id, line, options?.sync ?? false));
  }

  readProcess(id: string): Out<"readProcess"> {
    return toResult(() => this.#open().processes.read(id));
  }

  collectProcess(id: string): Out<"collectProcess"> {
    return toResult(() => this.#open().processes.collect(id));
  }

  async stopProcess(id: string): Out<"stopProcess"> {
    this.#existing()?.processes.stop(id);
  }

  admitRun(...[claim]: In<"admitRun">): Out<"admitRun"> {
    return toResult(() => this.#open().admit(claim));
  }

  reportRun(...[claim, report, bytes]: In<"reportRun">): Out<"reportRun"> {
    return toResult(() => this.#open().report(claim, report, bytes));
  }

  async listRunners(): Out<"listRunners"> {
    return this.#existing()?.presence.list() ?? [];
  }

  async revokeKey(keyId: string): Out<"revokeKey"> {
    this.#existing()?.revokeKey(keyId);
  }

  async forgetTeam(teamId: string): Out<"forgetTeam"> {
    this.#existing()?.forget(teamId);
  }

  async forgetWorktrees(...[teamId, worktrees]: In<"forgetWorktrees">): Out<"forgetWorktrees"> {
    this.#existing()?.forget(teamId, worktrees);
  }

  async eraseDispatcher(): Out<"eraseDispatcher"> {
    const dispatcher = this.#existing();
    await dispatcher?.store.flushNotices();
    dispatcher?.halt();
    this.#dispatcher = null;
    await this.ctx.storage.deleteAll();
  }

  #open(): Dispatcher {
    this.#dispatcher ??= new Dispatcher(this.ctx, this.env);
    return this.#dispatcher;
  }

  /** A tenant that has never used runners stores nothing here. */
  #existing(): Dispatcher | null {
    return this.#dispatcher ?? (schemaVersion(this.ctx.storage.sql) > 0 ? this.#open() : null);
  }
}
