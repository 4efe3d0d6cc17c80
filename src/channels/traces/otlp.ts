import { spanIdOf } from "../../platform/trace-context.ts";
import type { TeamIdentity } from "../../records/ids.ts";
import type { JsonObject } from "../../util/json.ts";

/** OTLP's JSON encoding of spans. */

export type Attributes = Record<string, string | string[] | number | boolean | null | undefined>;

export interface Span {
  /** What its id is made from: see `spanIdOf`. */
  key: string;
  parentId: string | undefined;
  name: string;
  isClient?: boolean;
  startMs: number;
  endMs: number;
  attributes: Attributes;
  /** Set if it failed. `type` is one of a few codes, and `message` may hold content. */
  error?: { type: string; message?: string | undefined } | null;
}

const KIND = { internal: 1, client: 3 };
const STATUS_ERROR = 2;

export function exportRequest({ tenant, team }: TeamIdentity, traceId: string, spans: Span[]): JsonObject {
  const resource = {
    attributes: encode({ "service.name": "kumi", "kumi.tenant": tenant, "kumi.team": team }),
  };
  const encoded = spans.map(({ key, parentId, name, isClient, startMs, endMs, attributes, error }) => ({
    traceId,
    spanId: spanIdOf(key),
    parentSpanId: parentId,
    name,
    kind: isClient ? KIND.client : KIND.internal,
    startTimeUnixNano: nanoseconds(startMs),
    endTimeUnixNano: nanoseconds(endMs),
    attributes: encode({ ...attributes, "error.type": error?.type }),
    status: error ? { code: STATUS_ERROR, message: error.message } : {},
  }));
  return { resourceSpans: [{ resource, scopeSpans: [{ scope: { name: "kumi" }, spans: encoded }] }] };
}

function encode(attributes: Attributes): JsonObject[] {
  return Object.entries(attributes).flatMap(([key, value]): JsonObject[] => {
    if (value === null || value === undefined) return [];
    if (typeof value === "string") return [{ key, value: { stringValue: value } }];
    if (Array.isArray(value))
      return [{ key, value: { arrayValue: { values: value.map((stringValue) => ({ stringValue })) } } }];
    if (typeof value === "boolean") return [{ key, value: { boolValue: value } }];
    // A count is an integer, but an amount stays a double even when it is whole.
    const isCount = Number.isInteger(value) && !key.endsWith(".usd");
    return [{ key, value: isCount ? { intValue: String(value) } : { doubleValue: value } }];
  });
}

/** A time in nanoseconds. It is text, because the number does not fit a double. */
function nanoseconds(ms: number): string {
  return `${Math.round(ms)}000000`;
}
