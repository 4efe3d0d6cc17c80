import * as z from "zod";
import { isJsonObject, type JsonObject } from "../util/json.ts";
import { MB } from "../util/limits.ts";
import { ErrorReply } from "./errors.ts";
import type { Access, Reply, Route } from "./route.ts";

const SECURITY: Record<Access, JsonObject[]> = {
  open: [],
  admin: [{ admin: [] }],
  tenant: [{ key: [] }, { admin: [] }],
  team: [{ key: [] }, { admin: [] }],
  key: [{ key: [] }, { admin: [] }],
  runner: [{ runner: [] }],
  user: [{ key: [] }, { admin: [] }, { user: [] }],
};

const STATUS_TEXT: Record<string, string> = { 200: "OK", 201: "Created", 202: "Accepted", 204: "Done" };

/** The OpenAPI 3.1 description of these routes. */
export function openApiDocument(routes: Route[]): JsonObject {
  const schemas = new Components();
  const paths: Record<string, JsonObject> = {};
  for (const route of routes) {
    const path = route.path.replace("*}", "}");
    paths[path] = { ...paths[path], [route.method.toLowerCase()]: operation(route, schemas) };
  }
  const securitySchemes = {
    key: { type: "http", scheme: "bearer", description: "A tenant's key." },
    runner: { type: "http", scheme: "bearer", description: "A tenant's key of the kind runner." },
    user: { type: "http", scheme: "bearer", description: "An end user's token." },
    admin: {
      type: "http",
      scheme: "bearer",
      description: "ADMIN_TOKEN. With a Kumi-Tenant header, acts as that tenant.",
    },
  };
  return {
    openapi: "3.1.0",
    info: { title: "Kumi", version: "1", description: "Persistent teams of Claude agents." },
    paths,
    components: { schemas: schemas.named, securitySchemes },
  };
}

function operation(route: Route, schemas: Components): JsonObject {
  const responses = Object.entries(route.replies).map(([status, replies]) => [
    status,
    {
      description: STATUS_TEXT[status] ?? status,
      content: replies === null ? undefined : content([replies].flat(), schemas),
    },
  ]);
  const failure = { description: "A refusal that names its cause.", content: content([ErrorReply], schemas) };
  const takesKey = !["open", "admin", "runner"].includes(route.access);
  return {
    operationId: operationId(route),
    summary: route.summary,
    security: SECURITY[route.access],
    "x-access": route.access,
    "x-scope": takesKey ? route.scope : undefined,
    parameters: parameters(route, schemas),
    requestBody: requestBody(route, schemas),
    responses: { ...Object.fromEntries(responses), default: failure },
  };
}

/** Such as `get_teams_team_jobs`. */
function operationId({ method, path }: Route): string {
  const words = path.replace("/v1", "").match(/\w+/g) ?? [];
  return [method.toLowerCase(), ...words].join("_");
}

function content(replies: Reply[], schemas: Components): JsonObject {
  const entries = replies.map((reply) =>
    reply instanceof z.ZodType
      ? ["application/json", { schema: schemas.convert(reply, "output") }]
      : [reply, {}],
  );
  return Object.fromEntries(entries);
}

function requestBody({ body }: Route, schemas: Components): JsonObject | undefined {
  if (!body) return undefined;
  const schema = body.schema && schemas.convert(body.schema, "input");
  return {
    description: `At most ${body.limitBytes / MB} MB.`,
    content: Object.fromEntries(body.mediaTypes.map((type) => [type, { schema }])),
  };
}

function parameters(route: Route, schemas: Components): JsonObject[] {
  const text = { type: "string" };
  const inPath = route.params && schemas.convert(route.params, "input").properties;
  const inQuery = route.query && schemas.convert(route.query, "input");
  const path = [...route.path.matchAll(/\{(\w+)/g)].map(([, name = ""]) => {
    return { name, in: "path", required: true, schema: inPath?.[name] ?? text };
  });
  const query = Object.entries(inQuery?.properties ?? {}).map(([name, schema]) => {
    return { name, in: "query", required: inQuery?.required?.includes(name) ?? false, schema };
  });
  const headers = Object.entries(route.headers ?? {}).map(([name, description]) => {
    return { name, in: "header", description, schema: text };
  });
  return [...path, ...query, ...headers];
}

/**
 * Converts zod schemas to JSON Schema, and collects those that have an id. A schema gets a second name for input, in
 * which fields with defaults are optional.
 */
class Components {
  readonly named: JsonObject = {};

  convert(schema: z.ZodType, io: "input" | "output"): z.core.JSONSchema.JSONSchema {
    const suffix = io === "input" ? "Input" : "";
    // Zod inlines the root, so it is wrapped to get a reference to it as well.
    const wrapped = z.toJSONSchema(z.object({ root: schema }), { io, unrepresentable: "any" });
    const text = JSON.stringify(wrapped).replace(/"#\/\$defs\/(\w+)"/g, `"#/components/schemas/$1${suffix}"`);
    const { $defs, properties } = JSON.parse(text);
    for (const [id, definition] of Object.entries(isJsonObject($defs) ? $defs : {})) {
      this.named[id + suffix] = definition;
    }
    return properties.root;
  }
}
