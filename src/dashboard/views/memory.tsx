import type { ComponentChildren, JSX } from "preact";
import { useState } from "preact/hooks";
import type { MemoryEntry, MemoryWrite, MemoryWriteCandidate } from "../../client/index.ts";
import { SHOWN } from "../limits.ts";
import { usePaging } from "../state/loading.ts";
import { useScope } from "../state/scope.ts";
import { Card, Empty, When } from "../ui/basics.tsx";
import { ActionButton, NEWEST_FIRST, Paged } from "../ui/loaded.tsx";
import { Text } from "../ui/text.tsx";

const staleOn = /^memory\./;

export function Memory(): JSX.Element {
  const { team } = useScope();
  const [search, setSearch] = useState("");
  const q = search.trim() || undefined;
  const entries = usePaging((page) => team.memory.list({ ...page, q, order: "desc", limit: SHOWN.rows }), {
    staleOn,
    inputs: [q],
  });
  const candidates = usePaging((page) => team.memory.candidates({ ...page, limit: SHOWN.rows }), { staleOn });
  const searchBox = (
    <input
      type="search"
      aria-label="Search memory"
      placeholder="Search"
      onInput={(event) => setSearch(event.currentTarget.value)}
    />
  );
  const empty = q ? (
    <Empty title="No match">No key or value has all of those words.</Empty>
  ) : (
    <Empty title="Nothing remembered yet">Members save facts here that should outlive a conversation.</Empty>
  );
  return (
    <>
      <h1>Memory</h1>
      {(candidates.previous || !!candidates.value?.length) && (
        <Card title="To confirm" tone="ask" aside={<span class="muted">Not used until you keep them</span>}>
          <Paged from={candidates} empty={null}>
            {(rows) => rows.map((candidate) => <Candidate key={candidate.id} candidate={candidate} />)}
          </Paged>
        </Card>
      )}
      <Card title="Remembered" aside={searchBox}>
        <Paged from={entries} empty={empty} turns={NEWEST_FIRST}>
          {(rows) => rows.map((entry) => <Entry key={`${ownerOf(entry)}/${entry.key}`} entry={entry} />)}
        </Paged>
      </Card>
    </>
  );
}

function ownerOf({ scope, member, user }: MemoryWrite): string {
  return `${scope} ${member ?? user ?? ""}`.trim();
}

function Entry({ entry }: { entry: MemoryEntry }): JSX.Element {
  const { team } = useScope();
  const owner = { member: entry.member ?? undefined, user: entry.user ?? undefined };
  return (
    <Fact fact={entry} at={entry.updated_at}>
      <ActionButton
        confirm={`Forget ${entry.key}?`}
        work={() => team.memory.delete(entry.scope, entry.key, owner)}
      >
        Forget
      </ActionButton>
    </Fact>
  );
}

function Candidate({ candidate }: { candidate: MemoryWriteCandidate }): JSX.Element {
  const { team } = useScope();
  const decide = (approve: boolean): Promise<unknown> => team.memory.decide(candidate.id, { approve });
  return (
    <Fact fact={candidate} at={candidate.created_at}>
      <ActionButton work={() => decide(false)}>Discard</ActionButton>
      <ActionButton work={() => decide(true)}>Keep</ActionButton>
    </Fact>
  );
}

interface FactProps {
  fact: MemoryWrite;
  at: string;
  children: ComponentChildren;
}

function Fact({ fact, at, children }: FactProps): JSX.Element {
  const [kind, name] = fact.source.split(/:(.*)/s);
  return (
    <article class="entry">
      <header>
        <strong>{fact.key}</strong>
        <span class="grow">
          <span class="kind">{ownerOf(fact)}</span>
        </span>
        {children}
      </header>
      <Text>{fact.value}</Text>
      <p class="muted">
        Saved {kind === "person" ? `with the key “${name}”` : `by ${name}`}, <When at={at} />
        {fact.reason && ` · ${fact.reason}`}
      </p>
    </article>
  );
}
