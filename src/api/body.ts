import type * as z from "zod";
import { Refusal } from "../util/errors.ts";
import { parseJson } from "../util/json.ts";
import { INPUT_LIMITS, SECOND } from "../util/limits.ts";
import { parseInput } from "../util/problems.ts";
import { byteSize, isBlank } from "../util/text.ts";
import { YamlSource } from "../util/yaml-source.ts";

/** How long the rest of an unread body is waited for. */
const DISCARD_MS = 2 * SECOND;

/** How a route reads its body. Content-Type is not checked, since curl and many clients get it wrong. */
export interface BodyReader<T> {
  limitBytes: number;
  /** For the OpenAPI document. */
  mediaTypes: string[];
  schema?: z.ZodType;
  decode(bytes: Uint8Array): T;
}

/** A body that is too large to hold. The handler reads it piece by piece, and it fails past the limit. */
export interface BodyStreamer<T> extends Omit<BodyReader<T>, "decode"> {
  open(request: Request): T;
}

export type RouteBody<T> = BodyReader<T> | BodyStreamer<T>;

export async function readBody<T>(body: RouteBody<T>, request: Request): Promise<T> {
  return "open" in body ? body.open(request) : body.decode(await readBytes(request, body.limitBytes));
}

export function streamedBody(limitBytes: number): BodyStreamer<AsyncIterable<Uint8Array>> {
  const open = (request: Request): AsyncIterable<Uint8Array> => piecesOf(request, limitBytes);
  return { limitBytes, mediaTypes: ["application/octet-stream"], open };
}

/** A JSON body that `schema` checks. An empty one reads as `{}`. */
export function jsonBody<T>(
  schema: z.ZodType<T>,
  limitBytes: number = INPUT_LIMITS.bodyBytes,
): BodyReader<T> {
  const decode = (bytes: Uint8Array): T => {
    const text = decodeText(bytes);
    return parseInput(schema, isBlank(text) ? {} : parseJson(text));
  };
  return { limitBytes, mediaTypes: ["application/json"], schema, decode };
}

/** A body in YAML or JSON, which its handler checks. `schema` only describes it, for OpenAPI. */
export function yamlBody(schema: z.ZodType): BodyReader<YamlSource> {
  return {
    limitBytes: INPUT_LIMITS.bodyBytes,
    mediaTypes: ["application/json", "application/yaml"],
    schema,
    decode: (bytes) => new YamlSource(decodeText(bytes)),
  };
}

/** The bytes exactly as sent: a file, or what a signature covers. */
export function rawBody(limitBytes: number = INPUT_LIMITS.bodyBytes): BodyReader<Uint8Array> {
  return { limitBytes, mediaTypes: ["application/octet-stream"], decode: (bytes) => bytes };
}

/** Decodes a body as UTF-8, without its BOM, or refuses it. */
export function decodeText(bytes: Uint8Array): string {
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: false }).decode(bytes);
  } catch {
    throw new Refusal("invalid_request", "The body is not valid UTF-8. Save it as UTF-8, and send it again.");
  }
}

/** Reads a body whole. It never holds more than the limit, whether or not the length was declared. */
async function readBytes(request: Request, limitBytes: number): Promise<Uint8Array> {
  let buffer = new Uint8Array(declaredLength(request, limitBytes));
  let size = 0;
  for await (const chunk of piecesOf(request, limitBytes)) {
    const end = size + chunk.length;
    if (end > buffer.length) {
      const larger = new Uint8Array(Math.min(limitBytes, end * 2));
      larger.set(buffer);
      buffer = larger;
    }
    buffer.set(chunk, size);
    size = end;
  }
  // Calls between objects send a view's whole buffer.
  return size === buffer.length ? buffer : buffer.slice(0, size);
}

/**
 * Reads and drops the rest of a body. A connection with an unread body is reset, and a client that is still sending
 * would then never see the reply.
 */
export async function discardBody(request: Request): Promise<void> {
  if (!request.body || request.body.locked) return;
  const reader = request.body.getReader();
  const timer = setTimeout(() => reader.cancel().catch(() => {}), DISCARD_MS);
  try {
    while (!(await reader.read()).done);
  } catch {
    // The client has left.
  } finally {
    clearTimeout(timer);
  }
}

function declaredLength(request: Request, limitBytes: number): number {
  const declared = Number(request.headers.get("content-length")) || 0;
  if (declared > limitBytes) throw tooLarge(limitBytes);
  return Math.max(0, declared);
}

async function* piecesOf(request: Request, limitBytes: number): AsyncGenerator<Uint8Array> {
  declaredLength(request, limitBytes);
  let size = 0;
  for await (const chunk of chunksOf(request)) {
    size += chunk.length;
    if (size > limitBytes) throw tooLarge(limitBytes);
    yield chunk;
  }
}

async function* chunksOf(request: Request): AsyncGenerator<Uint8Array> {
  try {
    if (request.body) yield* request.body.values({ preventCancel: true });
  } catch {
    throw new Refusal("invalid_request", "The body was cut short. Send it again.");
  }
}

function tooLarge(limitBytes: number): Refusal {
  return new Refusal("too_large", `This request's body is limited to ${byteSize(limitBytes)}. Send less.`);
}
