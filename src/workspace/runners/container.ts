import {
  CONTAINER_INSTANCE,
  CONTAINER_LIMITS,
  containerPoolOf,
  KUMI_FROM_CONTAINER,
  type RunnerProgram,
} from "../../records/containers.ts";
import type { TeamIdentity } from "../../records/ids.ts";
import { SECOND } from "../../util/limits.ts";
import { sliceText } from "../../util/text.ts";

/** Cloudflare's own image, so that a deploy needs no Docker. It has Node, and little else. */
const IMAGE = "cloudflare/debian-trixie";
const HOME = "/opt/kumi";
const PACKAGES =
  "bubblewrap socat ripgrep git curl jq zip unzip ca-certificates build-essential python3 python3-pip python3-venv";
/** Intercepted HTTPS is signed by this authority. */
const AUTHORITY = "/etc/cloudflare/certs/cloudflare-containers-ca.crt";
const TRUSTED = "/etc/ssl/certs/ca-certificates.crt";
const QUOTED_OUTPUT_CHARACTERS = 1000;

export interface ContainerParts {
  container: Container;
  storage: Pick<DurableObjectStorage, "get" | "put" | "delete">;
  program: RunnerProgram;
  /** Receives every request that leaves the container. */
  egress: Fetcher;
  /** `renew` makes the runner a key in place of the last one. */
  keys: { renew(): Promise<string>; revoke(): Promise<void> };
}

interface Installed {
  /** The script that made it. Another release's script needs another snapshot. */
  script: string;
  snapshot: string;
}

/**
 * Starts and stops one team's container. This is all the code that speaks to the platform's container API: what runs
 * inside is the ordinary runner, with its sandbox.
 */
export class TeamContainer {
  readonly #parts: ContainerParts;
  readonly #identity: TeamIdentity;

  constructor(parts: ContainerParts, identity: TeamIdentity) {
    this.#parts = parts;
    this.#identity = identity;
  }

  async start(): Promise<void> {
    const { container, egress, program, keys } = this.#parts;
    if (!container.running || !(await this.#parts.storage.get("is_serving"))) await this.#boot();
    // The platform forgets these three settings at a deploy, so every start sets them.
    await container.setInactivityTimeout(CONTAINER_LIMITS.inactivityMs);
    await container.interceptAllOutboundHttp(egress);
    await container.interceptOutboundHttps("*", egress);
    // Not `kill -0`, which succeeds on a runner that has died, since the container's first process reaps nothing.
    if (await this.#succeeds(`grep -q runner.mjs "/proc/$(cat ${HOME}/pid)/cmdline"`)) return;
    await this.#run(`cat > ${HOME}/runner.mjs`, { stdin: new Blob([program.code]).stream() });
    const env = {
      KUMI_URL: KUMI_FROM_CONTAINER,
      KUMI_API_KEY: await keys.renew(),
      KUMI_POOL: containerPoolOf(this.#identity),
      ...Object.fromEntries(
        ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE"].map((name) => [name, TRUSTED]),
      ),
    };
    await this.#run(`cd ${HOME}; setsid node runner.mjs < /dev/null > log 2>&1 & echo $! > pid`, { env });
  }

  async stop(): Promise<void> {
    const { container, storage, keys } = this.#parts;
    await storage.delete("is_serving");
    if (container.running) await container.destroy();
    await keys.revoke();
  }

  /** Starts from the snapshot, with no network but the egress. A container left running by a cut-off start is replaced. */
  async #boot(): Promise<void> {
    const { container, storage } = this.#parts;
    if (container.running) await container.destroy();
    const { snapshot } = await this.#installed();
    try {
      container.start({ ...IDLE, containerSnapshot: { id: snapshot }, enableInternet: false });
      await this.#run("true");
    } catch (error) {
      // A snapshot expires 30 days after its last use. The next attempt makes another.
      await storage.delete("installed");
      throw error;
    }
    await container.interceptOutboundHttps("*", this.#parts.egress);
    await this.#run(`cat ${AUTHORITY} >> ${TRUSTED}`);
    await storage.put("is_serving", true);
  }

  /** Installs once, with the internet open while nothing of the team's is in the container. */
  async #installed(): Promise<Installed> {
    const { container, storage, program } = this.#parts;
    const script = `apt-get update && apt-get install -y --no-install-recommends ${PACKAGES} && npm install --prefix ${HOME} ${program.dependency}`;
    const known = await storage.get<Installed>("installed");
    if (known?.script === script) return known;
    await storage.delete("is_serving");
    container.start({ ...IDLE, image: IMAGE, enableInternet: true });
    try {
      await this.#run(script, { env: { DEBIAN_FRONTEND: "noninteractive" } });
      const installed = { script, snapshot: (await container.snapshotContainer()).id };
      await storage.put("installed", installed);
      return installed;
    } finally {
      await container.destroy();
    }
  }

  #succeeds(line: string): Promise<boolean> {
    return this.#exec(line).then(({ exitCode }) => exitCode === 0);
  }

  async #run(line: string, options?: ContainerExecOptions): Promise<void> {
    const { exitCode, stderr } = await this.#exec(line, options);
    if (exitCode === 0) return;
    const said = new TextDecoder().decode(stderr);
    throw new Error(
      `The container failed to start: ${sliceText(said, said.length - QUOTED_OUTPUT_CHARACTERS)}`,
    );
  }

  /** The platform's `exec` has no shell, and no time limit of its own. */
  async #exec(line: string, options?: ContainerExecOptions): Promise<ExecOutput> {
    const seconds = String(CONTAINER_LIMITS.startMs / SECOND);
    return (await this.#parts.container.exec(["timeout", seconds, "sh", "-c", line], options)).output();
  }
}

/** The container's first process only keeps it up. */
const IDLE = {
  entrypoint: ["sleep", "infinity"],
  instance: CONTAINER_INSTANCE,
} satisfies Partial<ContainerStartupOptions>;
