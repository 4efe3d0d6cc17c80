import * as z from "zod";
import { UrlTemplate } from "./secrets.ts";

/** Remotes that the shell's git may use, by URL prefix. */
export const GitRemote = z.strictObject({ url: UrlTemplate, token: z.string().min(1).optional() });
export type GitRemote = z.infer<typeof GitRemote>;

export interface WorkspaceApi {
  /** Removes everything. Safe to repeat. */
  erase(): Promise<void>;
}
