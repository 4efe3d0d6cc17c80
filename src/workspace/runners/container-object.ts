import type { ContainerApi } from "../../records/containers.ts";
import type { TeamIdentity } from "../../records/ids.ts";
import { createKey, deleteKey } from "../../store/keys.ts";
import { Semaphore } from "../../util/semaphore.ts";
import { TeamContainer } from "./container.ts";
import { DispatcherObject } from "./dispatcher-object.ts";

/** The methods by which an instance of the Workspace class holds one team's container, and nothing else. */
export class ContainerObject extends DispatcherObject implements ContainerApi {
  readonly #lock = new Semaphore(1);

  startContainer(identity: TeamIdentity): Promise<void> {
    return this.#lock.use(() => this.#containerOf(identity).start());
  }

  stopContainer(identity: TeamIdentity, forGood: boolean): Promise<void> {
    return this.#lock.use(async () => {
      if (this.ctx.container) await this.#containerOf(identity).stop();
      if (forGood) await this.ctx.storage.deleteAll();
    });
  }

  #containerOf(identity: TeamIdentity): TeamContainer {
    const { container, storage, exports } = this.ctx;
    if (!container)
      throw new Error("This deployment has no containers. Deploy it with `kumi deploy --containers`.");
    const revoke = async (): Promise<void> => {
      const id = await storage.get<string>("key_id");
      if (id !== undefined) await deleteKey(this.env.DB, identity.tenant, id);
    };
    const renew = async (): Promise<string> => {
      await revoke();
      const name = `container of ${identity.team}`;
      const { id, key } = await createKey(this.env.DB, identity.tenant, { name, kind: "runner" });
      await storage.put("key_id", id);
      return key;
    };
    // The Worker's own default export, which api/container-egress.ts knows by these props.
    const egress: Fetcher = Reflect.get(exports, "default")({ props: { container: identity } });
    return new TeamContainer(
      { container, storage, program: KUMI_RUNNER_PROGRAM, egress, keys: { renew, revoke } },
      identity,
    );
  }
}
