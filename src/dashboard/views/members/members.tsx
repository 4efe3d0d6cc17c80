import type { JSX } from "preact";
import type { TeamMember } from "../../../client/index.ts";
import { LEAD } from "../../../records/names.ts";
import { useScope } from "../../state/scope.ts";
import { Badge, Card, Empty } from "../../ui/basics.tsx";
import type { ViewProps } from "../list.ts";
import { Waits } from "../waiting.tsx";
import { Revive, Stop } from "./controls.tsx";
import { Roster, useRoster } from "./roster.tsx";
import { Transcript } from "./transcript.tsx";

export function Members({ id = LEAD, activity }: ViewProps): JSX.Element {
  const roster = useRoster(useScope().thread);
  const member = roster.value?.find(({ name }) => name === id);
  return (
    <>
      <h1>Members</h1>
      <div class="columns list-first">
        <Card title="Roster">
          <Roster roster={roster} working={activity.value?.members ?? []} chosen={member} />
        </Card>
        {member && <Member key={id} member={member} />}
        {roster.value && !member && (
          <Card title={id}>
            <Empty title="No such member">
              This thread has nobody of that name. Choose one from the roster.
            </Empty>
          </Card>
        )}
      </div>
    </>
  );
}

function Member({ member }: { member: TeamMember }): JSX.Element {
  const { link } = useScope();
  const { name, thread, status, todos, waiting_on } = member;
  const control = status === "shutdown" ? <Revive member={member} /> : <Stop member={member} />;
  const decideLink = waiting_on.some(({ kind }) => kind === "request") && (
    <a href={link("approvals")}>Open the request</a>
  );
  return (
    <div class="stack">
      {waiting_on.length > 0 && (
        <Card title="Waiting on" tone="waiting busy" aside={decideLink}>
          <Waits waits={waiting_on} />
        </Card>
      )}
      <Card title={`Transcript of ${name}`} aside={control}>
        <Transcript name={name} thread={thread} />
      </Card>
      {todos.length > 0 && (
        <Card title="Its to-do list">
          <ul class="rows">
            {todos.map((todo) => (
              <li key={todo.content} class="row">
                <span class="grow">{todo.content}</span>
                <Badge status={todo.status === "pending" ? "to do" : todo.status} />
              </li>
            ))}
          </ul>
        </Card>
      )}
    </div>
  );
}
