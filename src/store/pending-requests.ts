import { mapPage, type Page, type PageQuery } from "../records/page.ts";
import type { PendingRequest } from "../records/requests.ts";
import { isoTime } from "../util/text.ts";
import { selectPage } from "./paging.ts";

/** A copy's payload may be 100,000 characters, and D1 returns a page whole. */
const REQUESTS_PER_PAGE = 100;

/** The pending requests of one tenant's teams, or of every team if `tenant` is null. */
export async function listPendingRequests(
  db: D1Database,
  tenant: string | null,
  query: PageQuery,
): Promise<Page<PendingRequest>> {
  // A late write from before a Team restarted can bring back a request that has closed. This bounds how long it shows.
  const [unexpired, now] = ["record ->> 'expires_at' > ?", isoTime(Date.now())];
  const filter =
    tenant === null
      ? { where: unexpired, values: [now] }
      : { where: `tenant = ? AND ${unexpired}`, values: [tenant, now] };
  const page = await selectPage<{ tenant: string; team: string; record: string }>(
    db,
    { table: "pending_requests", columns: "tenant, team, record", ...filter },
    { ...query, limit: Math.min(query.limit, REQUESTS_PER_PAGE) },
  );
  // A request that release 0.1.0 opened names no user.
  return mapPage(page, ({ record, ...place }) => ({ ...place, user: null, ...JSON.parse(record) }));
}
