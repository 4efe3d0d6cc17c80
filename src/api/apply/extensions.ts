import type * as z from "zod";
import type { Env } from "../../platform/env.ts";
import { ExtensionPoint } from "../../platform/extension-point.ts";
import type { TeamIdentity } from "../../records/ids.ts";
import { TeamConfig } from "../../records/team-file/config.ts";
import { type Findings, mergeFindings } from "./findings.ts";

/** What a channel adds to the team file. */
export interface TeamFileExtension {
  /** Top-level keys of its own. Make each optional, since stored team files lack it. */
  settings?: z.ZodRawShape;
  /** Checks a file before it is stored, for mistakes that would otherwise fail later with nobody watching. */
  check?(env: Env, owner: Omit<TeamIdentity, "team_id">, config: TeamConfig): Findings | Promise<Findings>;
  /** Runs after a file is stored. It must be safe to repeat. */
  onApplied?(env: Env, identity: TeamIdentity, config: TeamConfig): Promise<void>;
}

interface TeamFileParts {
  schema: z.ZodType<TeamConfig>;
  extensions: TeamFileExtension[];
}

export const teamFileParts = new ExtensionPoint<TeamFileParts>({ schema: TeamConfig, extensions: [] });

/** The schema of a team file in this deployment, with its channels' keys. */
export function teamFileSchema(env: Env): z.ZodType<TeamConfig> {
  return teamFileParts.of(env).schema;
}

/** Runs each channel's check of a file. */
export async function checkExtensions(
  env: Env,
  owner: Omit<TeamIdentity, "team_id">,
  config: TeamConfig,
): Promise<Findings> {
  const { extensions } = teamFileParts.of(env);
  return mergeFindings(await Promise.all(extensions.map((it) => it.check?.(env, owner, config))));
}

export async function notifyExtensions(env: Env, identity: TeamIdentity, config: TeamConfig): Promise<void> {
  for (const extension of teamFileParts.of(env).extensions)
    await extension.onApplied?.(env, identity, config);
}

/** The team file's schema, with more top-level keys. */
export function withSettings(settings: z.ZodRawShape): z.ZodType<TeamConfig> {
  if (Object.keys(settings).length === 0) return TeamConfig;
  // Keys that are known only at run time erase the types of the others.
  return TeamConfig.safeExtend(settings) as unknown as z.ZodType<TeamConfig>;
}
