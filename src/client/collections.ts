// The collections that a tenant and a template both have.
import type * as z from "zod";
import type { BundleFile } from "../records/bundles/files.ts";
import type { SkillRecord } from "../records/bundles/skills.ts";
import type { Page } from "../records/page.ts";
import type { SecretRecord } from "../records/tenants.ts";
import { type ClientOptions, filePath, Http, type PageOptions, path } from "./http.ts";

/** The files of a skill or plugin, by path. */
export type BundleFiles = Record<string, string | { base64: string }>;

/** The skills or the plugins under `prefix`. The methods are bound, so that `listAll` can take `list`. */
export function bundlesAt<Stored = z.infer<typeof SkillRecord>>(options: ClientOptions, prefix: string) {
  const http = new Http(options, prefix);
  return {
    list: (query?: PageOptions): Promise<Page<Stored>> => http.get("", query),
    get: (name: string): Promise<Stored & { files: BundleFile[] }> => http.get(path`/${name}`),
    /** The response's body is the file. */
    read: (name: string, file: string): Promise<Response> =>
      http.send("GET", path`/${name}` + filePath(file)),
    save: (name: string, files: BundleFiles): Promise<Stored> =>
      http.json("PUT", path`/${name}`, { json: { files } }),
    delete: (name: string): Promise<void> => http.delete(path`/${name}`),
  };
}

export type Bundles<Stored = z.infer<typeof SkillRecord>> = ReturnType<typeof bundlesAt<Stored>>;

/** The secrets under `prefix`. */
export function secretsAt(options: ClientOptions, prefix: string) {
  const http = new Http(options, prefix);
  return {
    list: (query?: PageOptions): Promise<Page<SecretRecord>> => http.get("", query),
    set: (name: string, value: string): Promise<SecretRecord> =>
      http.json("PUT", path`/${name}`, { json: { value } }),
    delete: (name: string): Promise<void> => http.delete(path`/${name}`),
  };
}

export type Secrets = ReturnType<typeof secretsAt>;
