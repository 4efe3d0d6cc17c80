import type { JSX } from "preact";
import type { RequestRecord } from "../../../client/index.ts";
import { verdictOf } from "../../format.ts";
import { SHOWN } from "../../limits.ts";
import { usePaging } from "../../state/loading.ts";
import { useScope } from "../../state/scope.ts";
import { Badge, Card, Empty, Facts, Fold, When } from "../../ui/basics.tsx";
import { NEWEST_FIRST, Paged } from "../../ui/loaded.tsx";
import { PendingRequests, RequestBody, RequestTitle } from "./request.tsx";

const staleOn = /^request\./;

export function Approvals(): JSX.Element {
  const { team, thread } = useScope();
  const query = { thread, limit: SHOWN.rows };
  const pending = usePaging(
    "pending",
    (page) => team.requests.list({ ...page, ...query, status: "pending" }),
    { staleOn },
  );
  const all = usePaging("requests", (page) => team.requests.list({ ...page, ...query, order: "desc" }), {
    staleOn,
  });
  const nothingPending = (
    <Empty title="Nothing to decide">
      A call that needs approval, a plan or a question waits here until somebody settles it.
    </Empty>
  );
  return (
    <>
      <h1>Approvals</h1>
      <Card title="To decide" tone={pending.value?.length ? "ask" : ""}>
        <Paged from={pending}>
          {(requests) => <PendingRequests pending={requests} empty={nothingPending} />}
        </Paged>
      </Card>
      {(all.previous || !!all.value?.length) && (
        <Card title="All requests">
          <Paged from={all} turns={NEWEST_FIRST}>
            {(requests) => (
              <ul class="rows">
                {requests.map((request) => (
                  <PastRequest key={request.id} request={request} />
                ))}
              </ul>
            )}
          </Paged>
        </Card>
      )}
    </>
  );
}

function PastRequest({ request }: { request: RequestRecord }): JSX.Element {
  const { link } = useScope();
  const summary = (
    <>
      <RequestTitle request={request} />
      <When at={request.created_at} />
      <Badge status={verdictOf(request)} />
    </>
  );
  return (
    <li>
      <Fold summary={summary}>
        <RequestBody request={request} />
        <Facts
          of={{
            "Decided by": request.decided_by,
            Reason: request.reason,
            Answer: request.answer,
            Job: <a href={link("jobs", request.job_id)}>Open it</a>,
          }}
        />
      </Fold>
    </li>
  );
}
