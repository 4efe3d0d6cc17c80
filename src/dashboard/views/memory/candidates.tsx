import type { JSX } from "preact";
import { useRef, useState } from "preact/hooks";
import type { MemoryWriteCandidate } from "../../../client/index.ts";
import { reveal } from "../../format.ts";
import { SHOWN } from "../../limits.ts";
import { useAction } from "../../state/action.ts";
import { nullIfMissing } from "../../state/api.ts";
import { useLoading, usePaging } from "../../state/loading.ts";
import { useScope } from "../../state/scope.ts";
import { ActionButton } from "../../ui/actions.tsx";
import { Badge, Card } from "../../ui/basics.tsx";
import { Decidable, Lingering } from "../../ui/lingering.tsx";
import { Failure, Loaded, Paged } from "../../ui/loaded.tsx";
import { Text } from "../../ui/text.tsx";
import { Fact, MEMORY_EVENTS, ownerOf } from "./fact.tsx";

/** The saves that members were unsure of, which wait for a person. */
export function Candidates(): JSX.Element | null {
  const { team } = useScope();
  const candidates = usePaging(
    "candidates",
    (page) => team.memory.candidates({ ...page, limit: SHOWN.candidates }),
    { staleOn: MEMORY_EVENTS },
  );
  // Once shown, the card stays, so that the memories below it do not move up under the pointer.
  const isShown = useRef(false);
  isShown.current ||= !!candidates.value?.length || !!candidates.previous;
  if (!isShown.current) return null;
  return (
    <Card title="To confirm" tone="ask" aside={<span class="muted">Not used until you keep them</span>}>
      <Paged from={candidates}>
        {(rows) => (
          <Lingering pending={rows} empty={<p class="muted">Nothing more to confirm.</p>}>
            {(candidate, isGone) => <Candidate candidate={candidate} isGone={isGone} />}
          </Lingering>
        )}
      </Paged>
    </Card>
  );
}

function Candidate({ candidate, isGone }: { candidate: MemoryWriteCandidate; isGone: boolean }): JSX.Element {
  const { team } = useScope();
  const { id, scope, key } = candidate;
  const [outcome, setOutcome] = useState<string>();
  const action = useAction();
  const loading = useLoading(() => team.memory.get(scope, key, ownerOf(candidate)).catch(nullIfMissing), {
    staleOn: MEMORY_EVENTS,
  });
  // A candidate that was kept is now the memory, but its row goes on showing what it replaced.
  const replaced = useRef(loading);
  if (!outcome && !isGone && !action.isBusy) replaced.current = loading;

  const decide = (approve: boolean) => async (): Promise<void> => {
    await team.memory.decide(id, { approve });
    setOutcome(approve ? "kept" : "discarded");
  };
  return (
    <Fact fact={candidate} at={candidate.created_at}>
      <Loaded from={replaced.current}>
        {(entry) => (
          <>
            {entry && (
              <div class="replaced">
                <span class="muted">It replaces</span>
                <Text>{reveal(entry.value)}</Text>
              </div>
            )}
            <Decidable outcome={(outcome || isGone) && <Badge status={outcome ?? "settled"} />}>
              <div class="buttons">
                <ActionButton needs="decide" action={action} work={decide(false)}>
                  Discard
                </ActionButton>
                <ActionButton needs="decide" tone="primary" action={action} work={decide(true)}>
                  {entry ? "Replace" : "Keep"}
                </ActionButton>
                <Failure error={action.error} />
              </div>
            </Decidable>
          </>
        )}
      </Loaded>
    </Fact>
  );
}
