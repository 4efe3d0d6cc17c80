import type { ComponentChildren, JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Decision, RequestRecord, TeamClient } from "../../../client/index.ts";
import { textOf } from "../../../client/wording.ts";
import { reveal, threadName, verdictOf } from "../../format.ts";
import { useRight } from "../../state/account.ts";
import { useAction } from "../../state/action.ts";
import { isForPerson } from "../../state/activity.ts";
import { useDraft } from "../../state/drafts.ts";
import { useScope } from "../../state/scope.ts";
import { ActionButton } from "../../ui/actions.tsx";
import { Badge, When, Who } from "../../ui/basics.tsx";
import { Composer } from "../../ui/composer.tsx";
import { Decidable, Lingering } from "../../ui/lingering.tsx";
import { Failure } from "../../ui/loaded.tsx";
import { Markdown } from "../../ui/markdown.tsx";
import { ExactInput, Text } from "../../ui/text.tsx";

interface Props {
  request: RequestRecord;
}

export function RequestTitle({ request: { kind, from, to, payload } }: Props): JSX.Element {
  const asks = {
    tool_approval: (
      <>
        asks to call <code>{reveal(textOf(payload.tool))}</code>
      </>
    ),
    plan_approval: "submits a plan",
    question: "asks a question",
    shutdown: `asks ${to} to shut down`,
  };
  return (
    <span class="grow">
      <Who name={from} /> {asks[kind]}
    </span>
  );
}

/** What is asked. A call's input is never read as Markdown: a person decides on exactly this. */
export function RequestBody({ request: { kind, payload } }: Props): JSX.Element {
  if (kind !== "tool_approval") {
    return <Markdown isExact>{textOf(payload.plan ?? payload.question ?? payload.reason)}</Markdown>;
  }
  return (
    <>
      {!!payload.intent && <Text>{`Its reason: ${reveal(textOf(payload.intent))}`}</Text>}
      {!!payload.destination && <div class="text">Goes to: {reveal(textOf(payload.destination))}</div>}
      {!!payload.worktree && <div class="text">In the worktree: {reveal(textOf(payload.worktree))}</div>}
      <ExactInput input={payload.input} />
      {!!payload.pinned && (
        <>
          <span class="muted">What it will do. If this changes before it runs, it does not run.</span>
          <ExactInput input={payload.pinned} />
        </>
      )}
    </>
  );
}

/** Pending requests of the page's team, each with a link to its job. */
export function PendingRequests({
  pending,
  empty,
}: {
  pending: RequestRecord[];
  empty?: ComponentChildren;
}): JSX.Element {
  const { team, link } = useScope();
  return (
    <Lingering pending={pending} empty={empty}>
      {(request, isGone) => (
        <RequestCard
          team={team}
          request={request}
          isGone={isGone}
          where={<a href={link("jobs", request.job_id)}>job in {threadName(request.thread)}</a>}
        />
      )}
    </Lingering>
  );
}

interface CardProps extends Props {
  team: TeamClient;
  /** Set once the request has left the list of those that are pending, so that `request` is out of date. */
  isGone?: boolean;
  /** Says where the request comes from. */
  where?: ComponentChildren;
}

/** A request with its controls, and in their place its outcome once it is settled. */
export function RequestCard({ team, request: given, isGone, where }: CardProps): JSX.Element {
  const [settled, setSettled] = useState<RequestRecord>();
  useEffect(() => {
    // If this fails, the card still says that the request is settled.
    if (isGone) team.requests.get(given.id).then(setSettled, () => {});
  }, [isGone]);
  const request = settled ?? given;
  const isPending = request.status === "pending" && !isGone;
  const decide = async (decision: Decision): Promise<void> =>
    setSettled(await team.requests.decide(given.id, decision));
  return (
    <article class={isPending ? "request pending" : "request"}>
      <header>
        <RequestTitle request={request} />
        <span class="muted notes">
          {!isForPerson(request) && <span>for {request.to}</span>}
          {where && <span class="line">{where}</span>}
          <span class={isPending ? "" : "unseen"}>
            expires <When at={request.expires_at} />
          </span>
        </span>
      </header>
      <RequestBody request={request} />
      <Decidable outcome={!isPending && <Outcome request={request} />}>
        <Controls request={request} decide={decide} />
      </Decidable>
    </article>
  );
}

function Outcome({ request }: Props): JSX.Element {
  const { status, decided_by, answer, reason } = request;
  if (status === "pending") return <Badge status="settled" />;
  const remark = answer ?? reason;
  return (
    <>
      <Badge status={verdictOf(request)} />
      <span class="text">
        {decided_by && (
          <span class="muted">
            by {decided_by}
            {remark && ": "}
          </span>
        )}
        {remark}
      </span>
    </>
  );
}

/** A request's buttons. Enter sends an answer but never approves, since the typed reason may be for a rejection. */
function Controls({ request, decide }: Props & { decide(decision: Decision): Promise<void> }): JSX.Element {
  const draft = useDraft<string>(`request/${request.id}`);
  const action = useAction();
  if (!useRight("decide")) return <p class="muted">This key cannot decide requests.</p>;

  const verdict = (approve: boolean) => async (): Promise<void> => {
    await decide({ approve, reason: draft.latest()?.trim() || undefined });
    draft.set();
  };
  if (request.kind === "question") {
    return (
      <Composer
        label="Your answer"
        button="Answer"
        draft={draft}
        action={action}
        send={(answer) => decide({ answer })}
      >
        <ActionButton needs="decide" tone="danger" action={action} work={verdict(false)}>
          Decline
        </ActionButton>
      </Composer>
    );
  }
  return (
    <div class="buttons">
      <input
        type="text"
        class="grow"
        aria-label="Reason (optional)"
        placeholder="Reason (optional)"
        value={draft.value ?? ""}
        onInput={(event) => draft.set(event.currentTarget.value)}
      />
      <ActionButton needs="decide" tone="danger" action={action} work={verdict(false)}>
        Reject
      </ActionButton>
      <ActionButton needs="decide" tone="primary" action={action} work={verdict(true)}>
        Approve
      </ActionButton>
      <Failure error={action.error} />
    </div>
  );
}
