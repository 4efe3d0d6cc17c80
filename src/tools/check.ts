import type { Env } from "../platform/env.ts";
import type { TeamConfig } from "../records/team-file/config.ts";
import type { Problem } from "../util/errors.ts";
import { codeTools } from "./code/tool.ts";
import { builtInTools, reservedNames } from "./list.ts";

/** The faults in a team file that only the deployment's list of tools can show. */
export function toolProblems(
  env: Env,
  tenant: string,
  { http_tools, code_tools = [] }: TeamConfig,
): Problem[] {
  const taken = new Set([...reservedNames(builtInTools(env)), ...code_tools]);
  const clashes = http_tools.flatMap(({ name }, index) => {
    const message = `Kumi has a tool named ${name} already. Choose another name.`;
    return taken.has(name) ? [{ path: `http_tools[${index}].name`, message }] : [];
  });
  const available = [...codeTools.of(env).values()]
    .filter((tool) => tool.isFor(tenant))
    .map(({ name }) => name);
  const choices =
    available.length > 0
      ? `It has: ${available.join(", ")}.`
      : "It has none: add one with createKumi({ tools }).";
  const unknown = code_tools.flatMap((name, index) => {
    const message = `This deployment has no code tool named ${name} for this tenant. ${choices}`;
    return available.includes(name) ? [] : [{ path: `code_tools[${index}]`, message }];
  });
  return [...clashes, ...unknown];
}
