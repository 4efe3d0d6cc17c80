import type {
  Barrier,
  Behavior,
  PermissionDecision,
  PermissionRule,
  Permissions,
  WorkspaceAccess,
} from "../records/permissions.ts";
import type { PlanGate } from "../records/rpc/teammate.ts";
import { meetsConditions } from "../records/team-file/conditions.ts";
import type { CallTraits } from "../records/tools.ts";
import { matchesGlob, pathMatcher } from "../util/globs.ts";
import { type JsonObject, textsIn } from "../util/json.ts";
import { commandsOf, isTooNested, MAX_NESTING, pushesOf } from "./shell-words.ts";

/** Whose call it is, and the rules that they are under. */
export interface Authority {
  permissions: Permissions;
  /** The member and its makers. A call is allowed only as far as it would be for each of them. */
  lineage: string[];
  gate: PlanGate;
}

export interface Attempt {
  tool: string;
  input: JsonObject;
  normalized?: unknown;
  traits: CallTraits;
}

const READING_TOOLS = ["read_file"];
const WRITING_TOOLS = ["write_file", "edit_file"];

/** Decides a call, in this order: deny rules, read-only mode, ask rules, allow rules, the tool's default. */
export function decide(authority: Authority, attempt: Attempt): PermissionDecision {
  const { traits } = attempt;
  if (traits.denied) return { behavior: "deny", reason: traits.denied };
  if (traits.command !== undefined && isTooNested(traits.command)) {
    const reason = `The line nests more than ${MAX_NESTING} levels deep, so the team's rules cannot be checked. Simplify it.`;
    return { behavior: "deny", reason };
  }
  const commands = traits.command === undefined ? [] : commandsOf(traits.command);
  const restricts = (rule: PermissionRule): boolean =>
    fitsTarget(rule, attempt) && fitsWhen(rule, attempt) && fitsAnyContent(rule, attempt, commands);

  const denial = rulesOf(authority, "deny").find(restricts);
  if (denial) return { behavior: "deny", reason: `The team's rules deny this: ${describe(denial)}.` };
  const readOnly = readOnlyReason(authority);
  if (readOnly && (traits.effect === "change" || pushesIn(attempt).length > 0))
    return { behavior: "deny", reason: readOnly };
  const question = rulesOf(authority, "ask").find(restricts);
  if (question)
    return { behavior: "ask", reason: `The team's rules ask for approval: ${describe(question)}.` };
  if (traits.asks && !authority.lineage.every((name) => isAllowedByRule(authority, name, attempt))) {
    return { behavior: "ask", reason: traits.asks };
  }
  return { behavior: "allow", reason: "Allowed." };
}

/** Whether a rule denies every call of a tool, whatever its input. */
export function isAlwaysDenied(permissions: Permissions, lineage: string[], tool: string): boolean {
  return rulesOf({ permissions, lineage, gate: null }, "deny").some(
    (rule) => namesTool(rule, tool) && (rule.path ?? rule.content ?? rule.when) === undefined,
  );
}

/** What a call that `decide` let through, or that a person approved, may do in the workspace. */
export function accessFor(authority: Authority, attempt: Attempt, isApproved: boolean): WorkspaceAccess {
  const rules = [...rulesOf(authority, "deny"), ...(isApproved ? [] : rulesOf(authority, "ask"))];
  const binding = rules.filter((rule) => fitsWhen(rule, attempt));
  const commands = attempt.traits.command === undefined ? [] : commandsOf(attempt.traits.command);
  const onPaths = (family: string[]): Barrier[] =>
    binding
      .filter((rule) => fitsAnyContent(rule, attempt, commands))
      .filter((rule) => family.some((tool) => namesTool(rule, tool)) || coversWholeTool(rule, attempt))
      .flatMap((rule) => barrier(rule, rule.path));
  const isOnCommands = (rule: PermissionRule): boolean =>
    rule.path === undefined && namesTool(rule, attempt.tool);
  return {
    read_only: readOnlyReason(authority),
    no_read: onPaths(READING_TOOLS),
    no_write: onPaths(WRITING_TOOLS),
    no_commands: binding.filter(isOnCommands).flatMap((rule) => barrier(rule, rule.content)),
    may_push: pushesIn(attempt).length > 0,
    needs_approval: isApproved,
  };
}

function readOnlyReason({ permissions, gate }: Authority): string | null {
  if (permissions.mode === "plan") return "The team is in plan mode, so nothing may be changed.";
  return gate === null
    ? null
    : "You are read-only until your plan is approved. Use submit_plan, then end your turn.";
}

function rulesOf({ permissions, lineage }: Authority, behavior: Behavior): PermissionRule[] {
  return permissions.rules.filter(
    (rule) => rule.behavior === behavior && lineage.some((name) => matchesGlob(rule.member ?? "*", name)),
  );
}

/** Whether a rule lets this member make the call without approval. Of a shell line, only the pushes need one. */
function isAllowedByRule(authority: Authority, name: string, attempt: Attempt): boolean {
  // A rule on a path alone is about files, so it does not approve a request that only saves its answer there.
  const rules = rulesOf({ ...authority, lineage: [name] }, "allow")
    .filter((rule) => rule.path === undefined || (rule.tool ?? "*") !== "*")
    .filter((rule) => fitsTarget(rule, attempt) && fitsWhen(rule, attempt));
  const isCovered = (text: string): boolean => rules.some((rule) => matchesGlob(rule.content ?? "*", text));
  if (attempt.traits.command !== undefined) return pushesIn(attempt).every(isCovered);
  const texts = textsIn(attempt.input);
  return isCovered(attempt.traits.destination ?? "") || (texts.length > 0 && texts.every(isCovered));
}

function pushesIn({ traits }: Attempt): string[] {
  return traits.command === undefined ? [] : pushesOf(traits.command);
}

function namesTool(rule: PermissionRule, tool: string): boolean {
  return matchesGlob(rule.tool ?? "*", tool);
}

/** A path rule on a tool that names no path, such as the shell, bars both reading and writing. */
function coversWholeTool(rule: PermissionRule, { tool, traits }: Attempt): boolean {
  return traits.path === undefined && namesTool(rule, tool);
}

/** Whether a rule's `tool` and `path` match. A path rule on one tool that writes files holds for all of them. */
function fitsTarget(rule: PermissionRule, { tool, traits }: Attempt): boolean {
  if (rule.path === undefined) return namesTool(rule, tool);
  if (traits.path === undefined || !pathMatcher(rule.path)(traits.path)) return false;
  const family = WRITING_TOOLS.includes(tool) ? WRITING_TOOLS : [tool];
  return family.some((name) => namesTool(rule, name));
}

/** Tests the input both as it was written and as the tool will take it, so that "Cashier" cannot dodge a rule on "cashier". */
function fitsWhen({ when, behavior }: PermissionRule, { input, normalized = input }: Attempt): boolean {
  if (when === undefined) return true;
  const forms = [input, normalized];
  return behavior === "allow"
    ? forms.every((form) => meetsConditions(when, form))
    : forms.some((form) => meetsConditions(when, form, true));
}

function fitsAnyContent(
  { content }: PermissionRule,
  { input, traits }: Attempt,
  commands: string[],
): boolean {
  if (content === undefined) return true;
  const texts = traits.command === undefined ? textsIn(input) : [traits.command.trim(), ...commands];
  return [...texts, traits.destination].some((text) => text !== undefined && matchesGlob(content, text));
}

function barrier(rule: PermissionRule, pattern: string | undefined): Barrier[] {
  if (pattern === undefined) return [];
  const reason =
    rule.behavior === "deny"
      ? `The team's rules deny this: ${describe(rule)}.`
      : `This needs approval (${describe(rule)}), which can be asked only for a call that names it plainly, such as a file tool's.`;
  return [{ pattern, reason }];
}

function describe({ behavior: _, ...fields }: PermissionRule): string {
  const parts = Object.entries(fields).map(([field, value]) => `${field} ${JSON.stringify(value)}`);
  return parts.join(", ") || "every call";
}
