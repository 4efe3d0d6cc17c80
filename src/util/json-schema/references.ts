import { isJsonObject, type JsonObject } from "../json.ts";
import { clip } from "../text.ts";
import { type Budget, ENTRY_STEPS, SCHEMA_LIMITS } from "./budget.ts";
import { isSchema, mapSubschemas, type Schema } from "./keywords.ts";

/** Relative ids are resolved against this, in a schema that has no `$id`. Nothing is ever fetched. */
const DEFAULT_BASE = "https://schema.invalid/";
/** A reference to one of these asks for a value that is itself a schema. Only its outermost type is checked. */
const META_SCHEMA = /^https?:\/\/json-schema\.org\/(draft-0[467]|draft\/20(19-09|20-12))\/schema$/;
const ANY_SCHEMA = { type: ["object", "boolean"] };
/** How much of a reference a message quotes. */
const QUOTED_CHARACTERS = 200;

interface Location {
  /** The URI of the nearest enclosing schema that has an `$id`. */
  base: string;
  /** The way from the root, for messages, such as `properties.name`. */
  path: string;
}

/** Finds every subschema of one schema, and what its references point at. */
export class SchemaIndex {
  /** Grows when a reference leads to a place that no keyword does, such as `#/components/schemas/Order`. */
  readonly parts = new Map<JsonObject, Location>();
  readonly #byUri = new Map<string, JsonObject>();
  readonly #resolved = new Map<string, Schema>();
  readonly #idKeyword: "id" | "$id";
  readonly #budget: Budget;

  constructor(root: JsonObject, budget: Budget) {
    this.#budget = budget;
    this.#idKeyword = String(root.$schema).includes("/draft-04/") ? "id" : "$id";
    this.#byUri.set(DEFAULT_BASE, root);
    this.#add(root, { base: DEFAULT_BASE, path: "" });
  }

  baseOf(schema: JsonObject): string {
    return this.parts.get(schema)?.base ?? DEFAULT_BASE;
  }

  /** What `reference` points at, when `from` holds it. Throws if there is nothing. */
  resolve(from: JsonObject, reference: string): Schema {
    const key = `${this.baseOf(from)} ${reference}`;
    this.#budget.spend(key.length / ENTRY_STEPS);
    const target = this.#resolved.get(key) ?? this.#find(this.baseOf(from), reference);
    this.#resolved.set(key, target);
    return target;
  }

  /**
   * What a `$dynamicRef` or `$recursiveRef` points at: the outermost schema with the same dynamic anchor,
   * among the bases in `scope`, which are those that validation has entered on its way here.
   */
  resolveDynamic(from: JsonObject, reference: string, scope: string[]): Schema {
    const nearest = this.resolve(from, reference);
    const name = reference.split("#")[1] ?? "";
    const isAnchor = (schema: Schema | undefined): boolean =>
      isJsonObject(schema) &&
      (name === "" ? schema.$recursiveAnchor === true : schema.$dynamicAnchor === name);
    if (!isAnchor(nearest)) return nearest;
    this.#budget.spend(scope.length * ENTRY_STEPS);
    return scope.map((base) => this.#byUri.get(name ? `${base}#${name}` : base)).find(isAnchor) ?? nearest;
  }

  #add(schema: JsonObject, outer: Location): void {
    if (this.parts.has(schema)) return;
    this.#budget.spend(ENTRY_STEPS + Object.keys(schema).length);
    const id = schema[this.#idKeyword];
    const [base, idAnchor] = typeof id === "string" ? this.#split(id, outer.base) : [outer.base, ""];
    this.parts.set(schema, { base, path: outer.path });
    if (!this.#byUri.has(base)) this.#byUri.set(base, schema);
    for (const anchor of [idAnchor, schema.$anchor, schema.$dynamicAnchor])
      if (typeof anchor === "string" && anchor !== "") this.#byUri.set(`${base}#${anchor}`, schema);
    mapSubschemas(schema, (subschema, steps) =>
      this.#add(subschema, { base, path: [outer.path, ...steps].filter(Boolean).join(".") }),
    );
  }

  #find(base: string, reference: string): Schema {
    const [uri, fragment] = this.#split(reference, base);
    const resource = this.#byUri.get(uri);
    if (!resource && META_SCHEMA.test(uri)) return ANY_SCHEMA;
    const shown = clip(reference, QUOTED_CHARACTERS);
    if (!resource) throw new Error(`${shown} is outside the schema, and is not fetched. Copy it into $defs.`);
    const isPointer = fragment === "" || fragment.startsWith("/");
    const target = isPointer ? atPointer(resource, fragment) : this.#byUri.get(`${uri}#${fragment}`);
    if (!isSchema(target)) throw new Error(`${shown} points at nothing in the schema.`);
    if (isJsonObject(target)) this.#add(target, { base: uri, path: shown });
    return target;
  }

  /** The absolute URI without its fragment, and the fragment. */
  #split(reference: string, base: string): [uri: string, fragment: string] {
    this.#budget.spend(reference.length + base.length);
    const [address = "", fragment = ""] = reference.split("#");
    if (address === "") return [base, decodeFragment(fragment)];
    const url = address.length <= SCHEMA_LIMITS.uriCharacters ? URL.parse(address, base) : null;
    if (!url) throw new Error(`${clip(reference, QUOTED_CHARACTERS)} is not a URI.`);
    return [url.href, decodeFragment(fragment)];
  }
}

/** People write `#/$defs/100%` as they see it, so only well-formed escapes are decoded. */
function decodeFragment(fragment: string): string {
  return fragment.replace(/(%[0-9a-f]{2})+/gi, (escaped) => decodeURIComponent(escaped));
}

function atPointer(root: JsonObject, pointer: string): unknown {
  let value: unknown = root;
  for (const segment of pointer.split("/").slice(1)) {
    const key = segment.replaceAll("~1", "/").replaceAll("~0", "~");
    const has = typeof value === "object" && value !== null && Object.hasOwn(value, key);
    value = has ? Reflect.get(Object(value), key) : undefined;
  }
  return value;
}
