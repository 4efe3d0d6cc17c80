import * as z from "zod";
import { Name } from "../ids.ts";

/** The `runner` that stands for the interpreter. */
export const NO_RUNNER = "none";
export const DEFAULT_POOL = "default";
/** The pool that Kumi fills by itself, with one Cloudflare Container for each team. */
export const CONTAINER_POOL = "container";

export const RunnerName = Name.describe(
  "Where `bash` runs: a pool of runners, `container`, or `none` for the interpreter (the default).",
);

const VariableName = z.string().regex(/^[A-Za-z_]\w{0,199}$/, "Use letters, digits and _, as in NODE_ENV.");
/** A number must be in quotes, because YAML would read the version 3.10 as 3.1, and drop an id's leading zeros. */
const VariableValue = z
  .union([z.string().max(32_000), z.boolean()], 'Must be text. Put a number in quotes, as in "3.10".')
  .pipe(z.coerce.string<string | boolean>())
  .refine((value) => !value.includes("\0"), "A variable cannot hold a NUL.")
  .refine((value) => !value.includes("${secret:"), "Every command can print these, so they take no secrets.");

/** How commands run on a runner. */
export const SandboxConfig = z.strictObject({
  env: z.record(VariableName, VariableValue).default({}).describe("Variables for every command. No secrets."),
  local_paths: z
    .array(z.string().min(1).max(1024))
    .max(100)
    .default(["node_modules", ".venv", "__pycache__", "target", ".pytest_cache", ".mypy_cache"])
    .describe("New files that match these .gitignore lines stay on the runner."),
  timeout_minutes: z.number().positive().max(1440).default(60).describe("For a background run."),
});
export type SandboxConfig = z.infer<typeof SandboxConfig>;

/** The keys of a team file that concern runners. A file that never mentions them stores none. */
export interface RunnerSettings {
  runner?: string;
  sandbox?: SandboxConfig;
  members: { name: string; runner?: string }[];
}

/**
 * The pool that runs a member's commands, or null for the interpreter. `lineage` is the member and then its
 * makers, so a member that is not in the file runs where its maker does. With no lineage, it is the team's pool.
 */
export function poolOf(config: RunnerSettings, lineage: string[] = []): string | null {
  const member = lineage.map((name) => config.members.find((it) => it.name === name)).find(Boolean);
  const pool = member?.runner ?? config.runner ?? NO_RUNNER;
  return pool === NO_RUNNER ? null : pool;
}

/** Every pool that a team file names. */
export function poolsOf(config: RunnerSettings): string[] {
  const named = [config, ...config.members].map(({ runner }) => runner ?? NO_RUNNER);
  return [...new Set(named)].filter((pool) => pool !== NO_RUNNER);
}

export function sandboxOf(config: RunnerSettings): SandboxConfig {
  return config.sandbox ?? SandboxConfig.parse({});
}
