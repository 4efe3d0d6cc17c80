import { Refusal } from "../util/errors.ts";

/** For a route's OpenAPI entry. */
export const IF_MATCH = {
  "If-Match": "The ETag that was read. If it is no longer current, the write is a 412.",
};

/** The ETag of one version of a team or memory. Ids are never reused, so one that is made again has another tag. */
export function versionEtag(id: string | number, version: number): string {
  return `"${id}.${version}"`;
}

/** Refuses a write whose If-Match header does not list `etag`, which is null if there is no such `thing`. */
export function requireMatch(header: string | null, etag: string | null, thing: string): void {
  if (header === null) return;
  // Cloudflare marks an ETag as weak when it compresses the reply, and a shell easily loses the quotes.
  const bare = (tag: string): string => tag.replace(/^\s*W\/|["\s]/g, "");
  if (etag !== null && header.split(",").some((tag) => ["*", bare(etag)].includes(bare(tag)))) return;
  throw staleWrite(thing, etag === null ? "does not exist" : "has changed since you read it");
}

export function staleWrite(thing: string, cause = "has changed since you read it"): Refusal {
  return new Refusal("precondition_failed", `The ${thing} ${cause}, so If-Match failed. Read it again.`);
}

export function withEtag(response: Response, etag: string | null): Response {
  if (etag !== null) response.headers.set("etag", etag);
  return response;
}
