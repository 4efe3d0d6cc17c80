import type * as z from "zod";
import type { Problem, Refusal } from "./errors.ts";
import { check, type Fault, refusalOfFaults } from "./problems.ts";
import type { YamlSource } from "./yaml-source.ts";

/** Parses a YAML or JSON file, or refuses it with each fault's line and column. A blank file reads as `{}`. */
export function parseSource<T>(schema: z.ZodType<T>, source: YamlSource): T {
  const checked = check(schema, source.value ?? {});
  if (checked.ok) return checked.value;
  throw locatedRefusal(source, checked.faults);
}

/** A refusal that gives each fault's line and column. */
export function locatedRefusal(source: YamlSource, faults: Fault[]): Refusal {
  return refusalOfFaults(faults, ({ path, kind }) =>
    source.locate(path, kind === "unknown_key" ? "key" : "value"),
  );
}

/** Adds the line and column to a problem that a later check found. */
export function locateIn(source: YamlSource, problem: Problem): Problem {
  return { ...source.locate(problem.path.match(/[^.[\]]+/g) ?? [], "value"), ...problem };
}
