import type { JSX } from "preact";
import type { MemoryEntry } from "../../../client/index.ts";
import { SHOWN } from "../../limits.ts";
import { hasRight, useAccount } from "../../state/account.ts";
import { nullIfMissing } from "../../state/api.ts";
import { type Draft, useDraft } from "../../state/drafts.ts";
import { usePaging } from "../../state/loading.ts";
import { useChoice } from "../../state/route.ts";
import { useScope } from "../../state/scope.ts";
import { ActionButton, ActionForm, OpenButton } from "../../ui/actions.tsx";
import { Card, Empty, Heading } from "../../ui/basics.tsx";
import { Choice, Field, Search } from "../../ui/fields.tsx";
import { NEWEST_FIRST, Paged } from "../../ui/loaded.tsx";
import { Candidates } from "./candidates.tsx";
import { Fact, MEMORY_EVENTS, ownerName, ownerOf } from "./fact.tsx";

type MemoryScope = MemoryEntry["scope"];

interface NewMemory {
  scope: MemoryScope;
  /** The member or the user, for those scopes. */
  owner: string;
  key: string;
  value: string;
}

const AUDIENCES: Record<MemoryScope, string> = {
  team: "the whole team",
  member: "one member",
  user: "one user's jobs",
  tenant: "every team",
};

export function Memory(): JSX.Element {
  const { team } = useScope();
  const [search, setSearch] = useChoice("q");
  const adding = useDraft<NewMemory>("memory");
  const q = search.trim() || undefined;
  // Another team's change to the tenant's memories is no event of this team.
  const entries = usePaging(
    "memories",
    (page) => team.memory.list({ ...page, q, order: "desc", limit: SHOWN.rows }),
    { staleOn: MEMORY_EVENTS, isPolled: true, inputs: [q] },
  );
  const empty = q ? (
    <Empty title="No match">No key or value has all of those words.</Empty>
  ) : (
    <Empty title="Nothing remembered yet">Facts that should outlive a conversation are kept here.</Empty>
  );
  return (
    <>
      <Heading title="Memory">
        <OpenButton
          needs="write"
          onClick={() => adding.set(adding.value ?? { scope: "team", owner: "", key: "", value: "" })}
        >
          Add a memory
        </OpenButton>
      </Heading>
      {adding.value && <AddMemory memory={adding.value} draft={adding} />}
      <Candidates />
      <Card title="Remembered" aside={<Search label="Search memory" value={search} onInput={setSearch} />}>
        <Paged from={entries} empty={empty} turns={NEWEST_FIRST}>
          {(rows) => rows.map((entry) => <Entry key={`${ownerName(entry)}/${entry.key}`} entry={entry} />)}
        </Paged>
      </Card>
    </>
  );
}

function AddMemory({ memory, draft }: { memory: NewMemory; draft: Draft<NewMemory> }): JSX.Element {
  const { team } = useScope();
  const { me } = useAccount();
  const { scope, key, value } = memory;
  const hasOwner = scope === "member" || scope === "user";
  const scopes: MemoryScope[] = ["team", "member", "user"];
  if (hasRight(me, "manage") && hasRight(me, "tenant")) scopes.push("tenant");
  const change = (changes: Partial<NewMemory>): void => draft.set({ ...memory, ...changes });

  const save = async (): Promise<void> => {
    const owner = hasOwner ? { [scope]: memory.owner.trim() } : {};
    const existing = await team.memory.get(scope, key, owner).catch(nullIfMissing);
    if (existing && !window.confirm(`Replace what is remembered as “${key}”?\n\n${existing.value}`)) return;
    await team.memory.save(scope, key, { ...owner, value, ifMatch: existing?.etag });
    draft.set();
  };
  return (
    <Card title="New memory">
      <ActionForm needs="write" submit="Save" work={save} onCancel={() => draft.set()}>
        <Choice
          label="For"
          value={scope}
          options={scopes}
          name={(option) => AUDIENCES[option]}
          onChoose={(chosen) => change({ scope: chosen })}
        />
        {hasOwner && (
          <Field label={`Which ${scope}`} value={memory.owner} onInput={(owner) => change({ owner })} />
        )}
        <Field
          label="Name"
          placeholder="opening hours"
          value={key}
          onInput={(typed) => change({ key: typed })}
        />
        <Field
          label="What to remember"
          type="lines"
          value={value}
          onInput={(typed) => change({ value: typed })}
        />
      </ActionForm>
    </Card>
  );
}

function Entry({ entry }: { entry: MemoryEntry }): JSX.Element {
  const { team } = useScope();
  const { scope, key, reason } = entry;
  const draft = useDraft<{ value: string; was: string }>(`memory/${ownerName(entry)}/${key}`);
  const edit = draft.value;
  const needs = scope === "tenant" ? "manage" : "write";

  const save = async (value: string, was: string): Promise<void> => {
    const current = await team.memory.get(scope, key, ownerOf(entry));
    if (current.value !== was) {
      draft.set({ value, was: current.value });
      throw new Error(
        "It was changed while you were editing, to what is shown above. Save again to replace that.",
      );
    }
    await team.memory.save(scope, key, { ...ownerOf(entry), value, reason, ifMatch: current.etag });
    draft.set();
  };
  return (
    <Fact fact={entry} at={entry.updated_at}>
      {edit ? (
        <ActionForm
          needs={needs}
          submit="Save"
          work={() => save(edit.value, edit.was)}
          onCancel={() => draft.set()}
        >
          <Field
            label="What to remember"
            type="lines"
            value={edit.value}
            onInput={(value) => draft.set({ ...edit, value })}
          />
        </ActionForm>
      ) : (
        <div class="buttons">
          <OpenButton needs={needs} onClick={() => draft.set({ value: entry.value, was: entry.value })}>
            Edit
          </OpenButton>
          <ActionButton
            needs={needs}
            tone="danger"
            confirm={`Forget “${key}”?`}
            work={() => team.memory.delete(scope, key, ownerOf(entry))}
          >
            Forget
          </ActionButton>
        </div>
      )}
    </Fact>
  );
}
