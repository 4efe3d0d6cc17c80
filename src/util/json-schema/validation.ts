import { isJsonObject, type JsonObject } from "../json.ts";
import { Assertions } from "./assertions.ts";
import { Budget, ENTRY_STEPS, SCHEMA_LIMITS, SUBSCHEMA_STEPS } from "./budget.ts";
import { isSchema, REFERENCES, withCurrentKeywords } from "./keywords.ts";
import { SchemaIndex } from "./references.ts";

/** Enough for a model to mend its input in one go. */
const KEPT_FAULTS = 8;

interface Fault {
  /** Where in the value, such as `/items/0`. Empty for the value itself. */
  path: string;
  message: string;
}

/** A part of the value, as validation reaches it. */
interface Place {
  value: unknown;
  path: string;
  depth: number;
  /** The bases of the schemas that were entered on the way, the outermost first. */
  scope: string[];
}

/** What came of applying one schema at one place. */
class Outcome {
  readonly faults: Fault[] = [];
  /** The properties and indexes that the schema described, which `unevaluated…` keywords pass over. */
  readonly evaluated = new Set<string>();

  get isValid(): boolean {
    return this.faults.length === 0;
  }

  fail(path: string, message: string): void {
    this.addFaults([{ path, message }]);
  }

  addFaults(faults: Fault[]): void {
    this.faults.push(...faults.slice(0, KEPT_FAULTS - this.faults.length));
  }
}

/**
 * One check of a value against a schema. The validators that run on Workers cannot be stopped once they have
 * begun, so the walk over subschemas is done here, within a budget. A malformed keyword is passed over, since
 * a stored schema may be older than the checks in faults.ts.
 */
export class Validation {
  readonly #budget = new Budget();
  readonly #assertions = new Assertions(this.#budget);
  readonly #current = new Map<JsonObject, JsonObject>();
  readonly #index: SchemaIndex;
  readonly #root: JsonObject;

  constructor(root: JsonObject) {
    this.#root = root;
    this.#index = new SchemaIndex(root, this.#budget);
  }

  /** Throws if the check goes over a limit, or meets a reference or pattern that is broken. */
  faultsOf(value: unknown): Fault[] {
    return this.#apply(this.#root, { value, path: "", depth: 0, scope: [] }).faults;
  }

  #apply(written: unknown, outer: Place): Outcome {
    this.#budget.spend(SUBSCHEMA_STEPS);
    const outcome = new Outcome();
    if (written === false) outcome.fail(outer.path, "Is not allowed.");
    if (!isJsonObject(written)) return outcome;
    if (outer.depth >= SCHEMA_LIMITS.depth)
      throw new Error(`Its schema nests or refers to itself more than ${SCHEMA_LIMITS.depth} times.`);

    const schema = this.#current.get(written) ?? withCurrentKeywords(written);
    this.#current.set(written, schema);
    const base = this.#index.baseOf(written);
    const scope = outer.scope.at(-1) === base ? outer.scope : [...outer.scope, base];
    const place = { ...outer, scope, depth: outer.depth + 1 };
    const { value, path } = place;

    for (const message of this.#assertions.faults(schema, value)) outcome.fail(path, message);
    this.#follow(written, place, outcome);
    this.#combine(schema, place, outcome);
    if (Array.isArray(value)) this.#applyToItems(schema, value, place, outcome);
    else if (isJsonObject(value)) this.#applyToProperties(schema, value, place, outcome);
    return outcome;
  }

  /** Takes in the outcome of a subschema that was applied to the same value. */
  #merge(outcome: Outcome, inner: Outcome): void {
    this.#budget.spend(inner.evaluated.size);
    outcome.addFaults(inner.faults);
    for (const key of inner.evaluated) outcome.evaluated.add(key);
  }

  #follow(schema: JsonObject, place: Place, outcome: Outcome): void {
    for (const keyword of REFERENCES) {
      const reference = schema[keyword];
      if (typeof reference !== "string") continue;
      const target =
        keyword === "$ref"
          ? this.#index.resolve(schema, reference)
          : this.#index.resolveDynamic(schema, reference, place.scope);
      this.#merge(outcome, this.#apply(target, place));
    }
  }

  #combine(schema: JsonObject, place: Place, outcome: Outcome): void {
    for (const part of listOf(schema.allOf)) this.#merge(outcome, this.#apply(part, place));
    for (const keyword of ["anyOf", "oneOf"]) {
      if (!Array.isArray(schema[keyword])) continue;
      const tried = schema[keyword].map((choice) => this.#apply(choice, place));
      const fitting = tried.filter(({ isValid }) => isValid);
      if (fitting.length === 0) outcome.fail(place.path, `Fits none of the choices of ${keyword}.`);
      if (fitting.length > 1 && keyword === "oneOf")
        outcome.fail(place.path, `Fits ${fitting.length} of the choices of oneOf, and must fit exactly one.`);
      for (const inner of fitting.length > 0 ? fitting : tried) this.#merge(outcome, inner);
    }
    if (isSchema(schema.not) && this.#apply(schema.not, place).isValid)
      outcome.fail(place.path, "Fits the schema under `not`, and must not.");
    if (!isSchema(schema.if)) return;
    const condition = this.#apply(schema.if, place);
    if (condition.isValid) this.#merge(outcome, condition);
    this.#merge(outcome, this.#apply(condition.isValid ? schema.then : schema.else, place));
  }

  #applyToItems(schema: JsonObject, items: unknown[], place: Place, outcome: Outcome): void {
    const { contains, minContains = 1, maxContains = Infinity } = schema;
    const prefix = listOf(schema.prefixItems);
    let contained = 0;
    this.#budget.spend(items.length);
    for (const [index, item] of items.entries()) {
      const inside = { ...place, value: item, path: `${place.path}/${index}` };
      if (isSchema(contains) && this.#apply(contains, inside).isValid) {
        contained += 1;
        outcome.evaluated.add(`${index}`);
      }
      const rest = outcome.evaluated.has(`${index}`) ? undefined : schema.unevaluatedItems;
      this.#descend(prefix[index] ?? schema.items ?? rest, `${index}`, inside, outcome);
    }
    if (!isSchema(contains)) return;
    if (contained < Number(minContains))
      outcome.fail(place.path, `Too few items fit \`contains\` (${contained} < ${minContains}).`);
    if (contained > Number(maxContains))
      outcome.fail(place.path, `Too many items fit \`contains\` (${contained} > ${maxContains}).`);
  }

  #applyToProperties(schema: JsonObject, object: JsonObject, place: Place, outcome: Outcome): void {
    const keys = Object.keys(object);
    const patterns = Object.entries(mapOf(schema.patternProperties));
    this.#budget.spend((keys.length + patterns.length) * ENTRY_STEPS);
    for (const key of keys) {
      for (const dependent of [own(schema.dependentSchemas, key), own(schema.dependencies, key)])
        if (isSchema(dependent)) this.#merge(outcome, this.#apply(dependent, place));
    }
    for (const key of keys) {
      const inside = { ...place, value: object[key], path: `${place.path}/${key}` };
      if (isSchema(schema.propertyNames)) {
        const name = { ...inside, value: key, path: `${inside.path} (its name)` };
        outcome.addFaults(this.#apply(schema.propertyNames, name).faults);
      }
      const matching = patterns.filter(([pattern]) => this.#assertions.matches(pattern, key));
      const described = [own(schema.properties, key), ...matching.map(([, each]) => each)].filter(isSchema);
      const rest = outcome.evaluated.has(key) ? undefined : schema.unevaluatedProperties;
      for (const subschema of described.length > 0 ? described : [schema.additionalProperties ?? rest])
        this.#descend(subschema, key, inside, outcome);
    }
  }

  /** Applies a subschema, if there is one, to a property or an item. */
  #descend(subschema: unknown, key: string, inside: Place, outcome: Outcome): void {
    if (!isSchema(subschema)) return;
    outcome.evaluated.add(key);
    outcome.addFaults(this.#apply(subschema, inside).faults);
  }
}

function listOf(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

function mapOf(value: unknown): JsonObject {
  return isJsonObject(value) ? value : {};
}

function own(map: unknown, key: string): unknown {
  return isJsonObject(map) && Object.hasOwn(map, key) ? map[key] : undefined;
}
