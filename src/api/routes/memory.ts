import * as z from "zod";
import { MemberName, type TeamIdentity } from "../../records/ids.ts";
import { JobSpec } from "../../records/jobs.ts";
import {
  MEMORY_LIMITS,
  type MemoryAddress,
  MemoryEntry,
  MemoryKey,
  MemoryReason,
  MemoryScope,
  MemoryValue,
  MemoryWriteCandidate,
  memoryEventData,
} from "../../records/memory.ts";
import { PageQuery } from "../../records/page.ts";
import {
  forgetMemory,
  type RevisedEntry,
  type Revision,
  readMemory,
  saveMemory,
} from "../../store/memory.ts";
import { decideCandidate, listCandidates } from "../../store/memory-candidates.ts";
import { listMemories } from "../../store/memory-search.ts";
import { loadSecrets } from "../../store/secrets.ts";
import { refuseCredentials } from "../../tools/builtin/memory-credentials.ts";
import { Refusal } from "../../util/errors.ts";
import { type Caller, requireScope, requireWholeTenant } from "../auth.ts";
import { jsonBody } from "../body.ts";
import { notFound } from "../errors.ts";
import { IF_MATCH, requireMatch, staleWrite, versionEtag, withEtag } from "../etags.ts";
import { IdPath } from "../queries.ts";
import { json, noContent, pageOf, type Route, teamRoute } from "../route.ts";

const EntryPath = z.object({ scope: MemoryScope, key: MemoryKey });
const OwnerQuery = z.object({ member: MemberName.optional(), user: JobSpec.shape.user });

const TaggedEntry = MemoryEntry.extend({ etag: z.string().describe("For If-Match.") });

const MemoryQuery = PageQuery.extend({
  ...OwnerQuery.shape,
  scope: MemoryScope.optional(),
  q: z
    .string()
    .max(MEMORY_LIMITS.queryCharacters)
    .optional()
    .describe("Words that the key and value must all contain."),
});

export const memoryRoutes: Route[] = [
  teamRoute({
    method: "GET",
    path: "/memory",
    summary: "List or search the team's memories, and the tenant's",
    query: MemoryQuery,
    replies: { 200: pageOf(MemoryEntry) },
    async handle({ env, caller, identity, query }) {
      if (query.scope === "tenant") requireWholeTenant(caller);
      const filter = { ...query, withTenant: caller.teams === null };
      return json(await listMemories(env.DB, identity, filter, query));
    },
  }),
  teamRoute({
    method: "GET",
    path: "/memory/{scope}/{key*}",
    summary: "Read a memory, with its ETag",
    params: EntryPath,
    query: OwnerQuery,
    replies: { 200: TaggedEntry },
    async handle({ env, caller, identity, params, query }) {
      const entry = await readMemory(env.DB, identity, addressOf(caller, params, query));
      if (!entry) throw notFound(`${params.scope} memory`, params.key);
      return entryReply(entry, 200);
    },
  }),
  teamRoute({
    method: "PUT",
    path: "/memory/{scope}/{key*}",
    summary: "Save a memory. The tenant's needs a manage key without teams",
    scope: "write",
    params: EntryPath,
    query: OwnerQuery,
    body: jsonBody(z.strictObject({ value: MemoryValue, reason: MemoryReason.default("") })),
    headers: IF_MATCH,
    replies: { 200: TaggedEntry, 201: TaggedEntry },
    async handle({ env, request, caller, identity, team, params, query, body }) {
      const address = writableAddress(caller, params, query);
      const write = { ...address, ...body, source: `person:${caller.name}`, job_id: null };
      refuseCredentials(write, await loadSecrets(env, identity));
      const expected = await expectedRevision(env.DB, request, identity, address);
      const saved = await saveMemory(env.DB, identity, write, expected);
      if (!saved) throw expected ? staleWrite("memory") : notFound("team", identity.team);
      await team.retrying((it) => it.announce({ type: "memory.saved", data: memoryEventData(address) }));
      return entryReply(saved, saved.version === 1 ? 201 : 200);
    },
  }),
  teamRoute({
    method: "DELETE",
    path: "/memory/{scope}/{key*}",
    summary: "Forget a memory",
    scope: "write",
    params: EntryPath,
    query: OwnerQuery,
    headers: IF_MATCH,
    replies: { 204: null },
    async handle({ env, request, caller, identity, team, params, query }) {
      const address = writableAddress(caller, params, query);
      const expected = await expectedRevision(env.DB, request, identity, address);
      if (!(await forgetMemory(env.DB, identity, address, expected))) {
        throw expected ? staleWrite("memory") : notFound(`${params.scope} memory`, params.key);
      }
      await team.retrying((it) => it.announce({ type: "memory.forgotten", data: memoryEventData(address) }));
      return noContent();
    },
  }),
  teamRoute({
    method: "GET",
    path: "/memory-candidates",
    summary: "List the memories that wait for a person to confirm them",
    query: PageQuery,
    replies: { 200: pageOf(MemoryWriteCandidate) },
    handle: async ({ env, identity, query }) => json(await listCandidates(env.DB, identity, query)),
  }),
  teamRoute({
    method: "POST",
    path: "/memory-candidates/{id}/decision",
    summary: "Approve a candidate, which saves it, or reject it",
    scope: "decide",
    params: IdPath,
    body: jsonBody(z.strictObject({ approve: z.boolean() })),
    replies: { 200: MemoryWriteCandidate },
    async handle({ env, caller, identity, team, params, body }) {
      const candidate = await decideCandidate(env.DB, identity, params.id, body.approve);
      if (!candidate) throw notFound("memory candidate", params.id);
      const type = body.approve ? "memory.saved" : "memory.rejected";
      const data = { ...memoryEventData(candidate), candidate_id: candidate.id, decided_by: caller.name };
      await team.retrying((it) => it.announce({ type, data }));
      return json(candidate);
    },
  }),
];

function entryReply({ id, version, ...entry }: RevisedEntry, status: number): Response {
  const etag = versionEtag(id, version);
  return withEtag(json({ ...entry, etag }, status), etag);
}

/** The revision that the request's If-Match names, if it has one. Refuses one that is stale already. */
async function expectedRevision(
  db: D1Database,
  request: Request,
  identity: TeamIdentity,
  address: MemoryAddress,
): Promise<Revision | undefined> {
  const ifMatch = request.headers.get("if-match");
  if (ifMatch === null) return undefined;
  const entry = await readMemory(db, identity, address);
  requireMatch(ifMatch, entry && versionEtag(entry.id, entry.version), "memory");
  return entry ?? undefined;
}

function writableAddress(
  caller: Caller,
  path: z.infer<typeof EntryPath>,
  query: z.infer<typeof OwnerQuery>,
): MemoryAddress {
  if (path.scope === "tenant") requireScope(caller, "manage");
  return addressOf(caller, path, query);
}

/**
 * The address that a request names. A `member` or `user` that does not fit the scope is refused, because ignoring it
 * would share with the team what was meant for one.
 */
function addressOf(
  caller: Caller,
  { scope, key }: z.infer<typeof EntryPath>,
  query: z.infer<typeof OwnerQuery>,
): MemoryAddress {
  if (scope === "tenant") requireWholeTenant(caller);
  const owner = { member: query.member ?? null, user: query.user ?? null };
  for (const [name, value] of Object.entries(owner)) {
    if (scope === name && value === null) {
      throw new Refusal("invalid_request", `Say whose memory this is, with ?${name}=.`);
    }
    if (scope !== name && value !== null) {
      throw new Refusal(
        "invalid_request",
        `?${name}= is for the ${name} scope. Remove it, or use /memory/${name}/.`,
      );
    }
  }
  return { scope, key, ...owner };
}
