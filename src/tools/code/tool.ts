import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import { ExtensionPoint } from "../../platform/extension-point.ts";
import { type CallTraits, READS, type ToolOutput } from "../../records/tools.ts";
import { messageOf, Refusal, type Result, unwrap } from "../../util/errors.ts";
import { matchesAnyGlob } from "../../util/globs.ts";
import type { JsonObject } from "../../util/json.ts";
import { faultInToolSchema } from "../../util/json-schema.ts";
import { formatPath } from "../../util/problems.ts";
import { isBlank } from "../../util/text.ts";
import { failure, inDoubt } from "../pipeline/results.ts";
import { invalidInput, type PreparedCall, type Tool, type ToolUseContext } from "../tool.ts";
import { type CodeContext, callCode, TimedOut } from "./context.ts";
import { type ToolFiles, toolFiles } from "./files.ts";

/** A schema of zod, Valibot, ArkType or any other library that can both validate and give JSON Schema. */
export type InputSchema<Input> = StandardSchemaV1<unknown, Input> & StandardJSONSchemaV1<unknown, Input>;

export interface ToolContext<Bindings> extends CodeContext<Bindings> {
  /** The workspace as the calling member has it: in its worktree, and under its path rules. */
  files: ToolFiles;
}

/** A tool in your own code. A team gets it by listing its name in `code_tools`. */
export interface CodeTool<Bindings, Input = unknown> {
  description: string;
  input: InputSchema<Input>;
  /**
   * - `once`, the default: asks a person, and is never repeated after a crash.
   * - `idempotent`: asks a person, and may be repeated with the same `idempotencyKey`.
   * - `read`: changes nothing, so it does not ask.
   */
  effect?: "once" | "idempotent" | "read";
  /** Globs of the tenants that may use it. Default: all. */
  tenants?: string[];
  /** Default: 60. */
  timeoutSeconds?: number;
  /** Returns text, or a value to show as JSON. What it throws is a failed result, which the model reads. */
  run(input: Input, context: ToolContext<Bindings>): unknown;
}

/** Defines a tool, with the type of `run`'s input inferred from its schema. */
export function tool<Bindings, Input>(definition: CodeTool<Bindings, Input>): CodeTool<Bindings> {
  return definition;
}

const TIMEOUT_SECONDS = { usual: 60, most: 600 };

/** A user's tool, as the pipeline calls it. */
export interface PreparedCodeTool extends Tool {
  isFor(tenant: string): boolean;
}

export const codeTools = new ExtensionPoint<ReadonlyMap<string, PreparedCodeTool>>(new Map());

/** Throws, naming the fix, if the definition could not be offered to a model. */
export function toPipelineTool(name: string, definition: CodeTool<object>): PreparedCodeTool {
  const { description, input, tenants = ["*"], timeoutSeconds = TIMEOUT_SECONDS.usual } = definition;
  if (!(timeoutSeconds > 0 && timeoutSeconds <= TIMEOUT_SECONDS.most))
    throw new Error(`The tool ${name} needs a timeoutSeconds above 0, and at most ${TIMEOUT_SECONDS.most}.`);
  const traits = traitsOf(name, definition);
  const isFor = (tenant: string): boolean => matchesAnyGlob(tenants, tenant);
  return {
    name,
    description,
    input_schema: jsonSchemaOf(name, input),
    route: { source: "code", target: name },
    essential: false,
    offered: () => true,
    isFor,
    prepare(given) {
      const validation = input["~standard"].validate(given);
      // A call is prepared more often than it runs, so a rejection may have nobody to await it.
      if (validation instanceof Promise) validation.catch(() => {});
      else if (validation.issues) return inputRefusal(validation.issues);
      const admit = async ({ identity }: ToolUseContext): Promise<unknown> => {
        if (!isFor(identity.tenant)) throw new Refusal("forbidden", `This tenant may no longer use ${name}.`);
        const result = await validation;
        return result.issues ? unwrap(inputRefusal(result.issues)) : result.value;
      };
      const call: PreparedCall = {
        traits,
        // Nothing is pinned. `pin` runs before a person is asked, so a call that cannot run fails before that.
        pin: (context) => admit(context).then(() => null),
        run: async (context) => run(definition, await admit(context), context, timeoutSeconds),
      };
      return { ok: true, value: call };
    },
  };
}

function traitsOf(name: string, { effect = "once" }: CodeTool<object>): CallTraits {
  const destination = `${name}, in this deployment's code`;
  if (effect === "read") return { ...READS, destination };
  return {
    effect: "change",
    repeatable: effect === "idempotent",
    asks: `${name} can change things outside the team.`,
    destination,
  };
}

function jsonSchemaOf(name: string, input: InputSchema<unknown>): JsonObject {
  try {
    const { $schema: _, ...schema } = input["~standard"].jsonSchema.input({ target: "draft-2020-12" });
    const fault = faultInToolSchema(schema);
    if (fault) throw new Error(fault);
    return schema;
  } catch (error) {
    throw new Error(
      `The tool ${name} needs an \`input\` that describes an object and gives JSON Schema, such as z.object({…}). ${messageOf(error)}`,
    );
  }
}

function inputRefusal(issues: readonly StandardSchemaV1.Issue[]): Result<never> {
  return invalidInput(
    issues.map(({ path = [], message }) => {
      const keys = path.map((step) => (typeof step === "object" ? step.key : step));
      return `${formatPath(keys) || "The input"}: ${message.replace(/\.?$/, ".")}`;
    }),
  );
}

async function run(
  definition: CodeTool<object>,
  input: unknown,
  context: ToolUseContext,
  timeoutSeconds: number,
): Promise<ToolOutput> {
  const isRead = definition.effect === "read";
  let value: unknown;
  try {
    value = await callCode(context, context.call, timeoutSeconds, (about) =>
      definition.run(input, { ...about, files: toolFiles(context, isRead) }),
    );
  } catch (error) {
    if (!(error instanceof TimedOut)) throw error;
    const text = `Failed: ${error.message}`;
    const output = isRead ? failure(`${text} It is safe to try again.`) : inDoubt(text);
    return { ...output, timed_out: true, cause: error };
  }
  try {
    const text = typeof value === "string" ? value : (JSON.stringify(value, refuseNonJson) ?? "");
    return { text: isBlank(text) ? "Done." : text.toWellFormed() };
  } catch (error) {
    return failure(`Failed: the tool ran to its end, but what it returned is not JSON. ${messageOf(error)}`);
  }
}

/** `JSON.stringify` would silently turn a Map, a Response or NaN into something else. */
function refuseNonJson(_key: string, value: unknown): unknown {
  const kind = Object.prototype.toString.call(value).slice("[object ".length, -1);
  const isJson =
    ["Object", "Array", "String", "Boolean", "Null", "Undefined"].includes(kind) || Number.isFinite(value);
  if (isJson) return value;
  throw new Error(`It holds ${kind === "Number" ? value : `a ${kind}`}.`);
}
