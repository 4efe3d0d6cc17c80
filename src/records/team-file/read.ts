import type * as z from "zod";
import type { Problem } from "../../util/errors.ts";
import { isJsonObject, valueAt } from "../../util/json.ts";
import { locatedRefusal, locateIn } from "../../util/parse-source.ts";
import { type Checked, check, type Fault, type Path } from "../../util/problems.ts";
import type { YamlSource } from "../../util/yaml-source.ts";
import type { TeamConfig } from "./config.ts";

interface TeamFile {
  config: TeamConfig;
  /** Whether it has only blanks and comments. */
  is_blank: boolean;
  /** Adds the line and column to a problem that a later check found. */
  locate(problem: Problem): Problem;
}

/** Checks a team file that has been parsed already. */
export function checkTeamFile(value: unknown, schema: z.ZodType<TeamConfig>): Checked<TeamConfig> {
  const checked = check(schema, value);
  return !checked.ok && dropEmptyKeys(value, checked.faults) ? check(schema, value) : checked;
}

/**
 * Checks a team file against `schema`, which a deployment's channels may have extended. Throws a Refusal whose details
 * give each fault's line and column.
 */
export function teamFileFrom(source: YamlSource, schema: z.ZodType<TeamConfig>): TeamFile {
  const checked = checkTeamFile(source.value === undefined ? {} : source.value, schema);
  if (!checked.ok) throw locatedRefusal(source, checked.faults);
  return {
    config: checked.value,
    is_blank: source.value === undefined,
    locate: (problem) => locateIn(source, problem),
  };
}

/**
 * A key with nothing after it reads as null, and means that the key is left out. Only nulls that the schema
 * refused are dropped, since a condition or a JSON Schema can mean one. Returns whether any was.
 */
function dropEmptyKeys(root: unknown, faults: Fault[]): boolean {
  let dropped = false;
  for (const { path, kind } of faults) {
    const parent = valueAt(root, path.slice(0, -1));
    const key = String(path.at(-1));
    if (kind === "unknown_key" || wouldWiden(path)) continue;
    if (!isJsonObject(parent) || parent[key] !== null) continue;
    delete parent[key];
    dropped = true;
  }
  return dropped;
}

/** Whether dropping this key would make a rule or a filter match more than its author meant. */
function wouldWiden(path: Path): boolean {
  return path.includes("when") || (path[0] === "permissions" && path.length > 2);
}
