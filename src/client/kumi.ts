import type * as z from "zod";
import type { PluginRecord } from "../records/bundles/plugins.ts";
import type { Diagnostics, QueueProbe } from "../records/diagnostics.ts";
import type { Identity } from "../records/identity.ts";
import type { DeadLetter, Rotation } from "../records/operations.ts";
import type { Page } from "../records/page.ts";
import type { PendingRequest } from "../records/requests.ts";
import type { RunnerRecord } from "../records/runners.ts";
import type { TeamSummary } from "../records/teams.ts";
import type { TemplateSummary } from "../records/templates.ts";
import type { ApiKey, NewKey, Tenant, TenantChange } from "../records/tenants.ts";
import type { UsageTotal } from "../records/usage.ts";
import { type Bundles, bundlesAt, type Secrets, secretsAt } from "./collections.ts";
import { type ClientOptions, Http, type PageOptions, path } from "./http.ts";
import { TeamClient } from "./team.ts";
import { TemplateClient } from "./templates.ts";

/** Days are UTC, such as "2026-12-25". `group_by` is a comma-separated choice of day, team, model, user and tenant. */
export type UsageQuery = PageOptions & { from?: string; to?: string; group_by?: string };

/**
 * A client for Kumi's HTTP API, for browsers, Workers and Node.
 *
 * @example
 * const team = new Kumi({ url, key }).team("support");
 * const job = await team.jobs.run("Summarise this week's tickets.");
 */
export class Kumi {
  /** For any route that has no method here. */
  readonly http: Http;
  readonly skills: Bundles;
  readonly plugins: Bundles<z.infer<typeof PluginRecord>>;
  readonly secrets: Secrets & {
    /** Needs the admin token, and covers every tenant. Repeat it until `remaining` is 0. */
    rotate(): Promise<Rotation>;
  };
  readonly #options: ClientOptions;

  constructor(options: ClientOptions) {
    this.#options = options;
    this.http = new Http(options, "/v1");
    const rotate = (): Promise<Rotation> => this.http.json("POST", "/admin/secrets/rotate");
    this.secrets = { ...secretsAt(options, "/v1/secrets"), rotate };
    this.skills = bundlesAt(options, "/v1/skills");
    this.plugins = bundlesAt(options, "/v1/plugins");
  }

  team(name: string): TeamClient {
    return new TeamClient(this.#options, name);
  }

  /** With the admin token: a client that acts as this tenant. */
  asTenant(tenant: string): Kumi {
    return new Kumi({ ...this.#options, tenant });
  }

  /** Needs the admin token. */
  template(name: string): TemplateClient {
    return new TemplateClient(this.#options, name);
  }

  /** Who this key is, and what it may do. */
  me(): Promise<Identity> {
    return this.http.get("/me");
  }

  usage(query?: UsageQuery): Promise<Page<UsageTotal>> {
    return this.http.get("/usage", query);
  }

  readonly teams = {
    list: (query?: PageOptions): Promise<Page<TeamSummary>> => this.http.get("/teams", query),
  };

  /** Needs the admin token. */
  readonly templates = {
    list: (query?: PageOptions): Promise<Page<TemplateSummary>> => this.http.get("/templates", query),
  };

  /** The pending requests of all of the tenant's teams. The admin token with no tenant sees every tenant's. */
  readonly requests = {
    list: (query?: PageOptions): Promise<Page<PendingRequest>> =>
      this.http.get("/requests", { ...query, status: "pending" }),
  };

  readonly keys = {
    list: (query?: PageOptions): Promise<Page<ApiKey>> => this.http.get("/keys", query),
    create: (json: NewKey): Promise<ApiKey & { key: string }> => this.http.json("POST", "/keys", { json }),
    delete: (id: string): Promise<void> => this.http.delete(path`/keys/${id}`),
  };

  readonly runners = {
    list: (query?: PageOptions): Promise<Page<RunnerRecord>> => this.http.get("/runners", query),
  };

  /** Whether the Cron Trigger and the Queue reach the Worker. */
  readonly diagnostics = {
    get: (): Promise<Diagnostics> => this.http.get("/diagnostics"),
    /** Sends a probe. It has arrived once `queue_at` reaches its `sent_at`. */
    probeQueue: (): Promise<QueueProbe> => this.http.json("POST", "/diagnostics/queue-probe"),
  };

  /** These need the admin token. */
  readonly tenants = {
    list: (query?: PageOptions): Promise<Page<Tenant>> => this.http.get("/tenants", query),
    get: (id: string): Promise<Tenant> => this.http.get(path`/tenants/${id}`),
    /** `api_key` comes only when the tenant is new. */
    save: (id: string, json: TenantChange = {}): Promise<Tenant & { api_key?: string }> =>
      this.http.json("PUT", path`/tenants/${id}`, { json }),
    /** A large tenant takes several requests, each of which erases some of its teams. */
    delete: async (id: string): Promise<void> => {
      for (let isErased = false; !isErased; ) {
        const response = await this.http.send("DELETE", path`/tenants/${id}`);
        await response.body?.cancel();
        isErased = response.status !== 202;
      }
    },
  };

  /** These need the admin token. */
  readonly deadLetters = {
    list: (query?: PageOptions): Promise<Page<DeadLetter>> => this.http.get("/admin/dead-letters", query),
    replay: (id: string): Promise<DeadLetter> =>
      this.http.json("POST", path`/admin/dead-letters/${id}/replay`),
    delete: (id: string): Promise<void> => this.http.delete(path`/admin/dead-letters/${id}`),
  };
}
