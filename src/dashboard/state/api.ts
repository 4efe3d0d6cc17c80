/** Helpers around the client, for what several views read in the same way. */
import {
  KumiError,
  type KumiErrorCode,
  type Page,
  type PageOptions,
  type TeamClient,
  type TeamEvent,
} from "../../client/index.ts";
import { INPUT_LIMITS } from "../../util/limits.ts";
import { EVENTS_KEPT } from "../limits.ts";

export function hasCode(error: unknown, code: KumiErrorCode): boolean {
  return error instanceof KumiError && error.code === code;
}

/** For `.catch`: gives null for what does not exist, and throws any other error. */
export function nullIfMissing(error: unknown): null {
  if (hasCode(error, "not_found")) return null;
  throw error;
}

export interface Listing<T> {
  items: T[];
  /** Whether the list has more items than were read. */
  isCut: boolean;
}

/** Reads a list from its newest item back, page by page, until it has at least `most` items or the list ends. */
export async function listNewest<T>(
  most: number,
  list: (page: PageOptions) => Promise<Page<T>>,
): Promise<Listing<T>> {
  const items: T[] = [];
  let cursor: string | undefined;
  do {
    const page = await list({ cursor, order: "desc", limit: INPUT_LIMITS.pageSize });
    items.push(...page.data);
    cursor = page.next_cursor ?? undefined;
  } while (cursor !== undefined && items.length < most);
  return { items, isCut: cursor !== undefined };
}

/** A job's latest events, oldest first. Only those after the `known` ones are fetched. */
export async function readJobEvents(
  team: TeamClient,
  job_id: string,
  known: TeamEvent[] = [],
): Promise<TeamEvent[]> {
  const after = known.at(-1)?.seq;
  const { items } = await listNewest(EVENTS_KEPT, (page) => team.events.list({ ...page, job_id, after }));
  return items.length === 0 ? known : [...known, ...items.reverse()].slice(-EVENTS_KEPT);
}
