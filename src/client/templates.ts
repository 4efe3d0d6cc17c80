import type { Page } from "../records/page.ts";
import type {
  NewRollout,
  PublishedTemplate,
  Rollout,
  RolloutSummary,
  Template,
  TemplateVersion,
} from "../records/templates.ts";
import { type Bundles, bundlesAt, type Secrets, secretsAt } from "./collections.ts";
import { type ClientOptions, fileBody, Http, type PageOptions, path } from "./http.ts";

/** Everything under `/v1/templates/{template}`. It needs the admin token. */
export class TemplateClient {
  readonly name: string;
  /** For any route that has no method here. */
  readonly http: Http;
  readonly secrets: Secrets;
  readonly skills: Bundles;

  constructor(options: ClientOptions, name: string) {
    this.name = name;
    const prefix = path`/v1/templates/${name}`;
    this.http = new Http(options, prefix);
    this.secrets = secretsAt(options, `${prefix}/secrets`);
    this.skills = bundlesAt(options, `${prefix}/skills`);
  }

  /** Stores the next version, from the text of a template or from its value. */
  publish(file: string | Record<string, unknown>, query?: { dry_run?: boolean }): Promise<PublishedTemplate> {
    return this.http.json("PUT", "", fileBody(file, { query }));
  }

  get(): Promise<Template> {
    return this.http.get("");
  }

  version(version: number): Promise<TemplateVersion> {
    return this.http.get(`/versions/${version}`);
  }

  delete(): Promise<void> {
    return this.http.delete("");
  }

  readonly rollouts = {
    start: (json: NewRollout): Promise<Rollout> => this.http.json("POST", "/rollouts", { json }),
    get: (id: string): Promise<Rollout> => this.http.get(path`/rollouts/${id}`),
    list: (query?: PageOptions): Promise<Page<RolloutSummary>> => this.http.get("/rollouts", query),
  };
}
