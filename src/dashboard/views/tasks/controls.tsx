import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { TaskRecord, TeamClient } from "../../../client/index.ts";
import { LEAD } from "../../../records/names.ts";
import { useRight } from "../../state/account.ts";
import { nullIfMissing } from "../../state/api.ts";
import { useDraft } from "../../state/drafts.ts";
import { useLoading } from "../../state/loading.ts";
import { go } from "../../state/route.ts";
import { useScope } from "../../state/scope.ts";
import { ActionButton, ActionForm, OpenButton } from "../../ui/actions.tsx";
import { Badge } from "../../ui/basics.tsx";
import { Choice, Field } from "../../ui/fields.tsx";
import { activeNames, useRoster } from "../members/roster.tsx";

type Edit = Parameters<TeamClient["tasks"]["edit"]>[1];

/** Changing a task whose job has ended restarts it in a new job, to which the page then goes. */
function useEdit(task: TaskRecord): (edit: Edit) => Promise<void> {
  const { team, link } = useScope();
  return async (edit) => {
    const { job_id } = await team.tasks.edit(task.id, edit);
    if (job_id !== task.job_id) go(link("jobs", job_id));
  };
}

/** The ways to get an open task moving: drop what blocks it, reword it, give it to someone, or cancel it. */
export function TaskControls({ task }: { task: TaskRecord }): JSX.Element | null {
  const edit = useEdit(task);
  const roster = useRoster(task.thread);
  const [to, setTo] = useState(task.owner ?? LEAD);
  const draft = useDraft<{ title: string; description: string }>(`task/${task.id}`);
  const texts = draft.value;
  if (!useRight("write")) return null;

  if (texts) {
    const save = (): Promise<void> => edit(texts).then(() => draft.set());
    return (
      <ActionForm needs="write" submit="Save" work={save} onCancel={() => draft.set()}>
        <Field label="Title" value={texts.title} onInput={(title) => draft.set({ ...texts, title })} />
        <Field
          label="Description"
          type="lines"
          isOptional
          value={texts.description}
          onInput={(description) => draft.set({ ...texts, description })}
        />
      </ActionForm>
    );
  }
  return (
    <>
      {task.blocked_by.map((id) => (
        <Blocker
          key={id}
          id={id}
          drop={() => edit({ dependencies: task.dependencies.filter((one) => one !== id) })}
        />
      ))}
      <div class="heading">
        <div class="buttons">
          <Choice label="Give it to" value={to} options={activeNames(roster)} onChoose={setTo} />
          <ActionButton needs="write" work={() => edit({ owner: to })}>
            Assign
          </ActionButton>
        </div>
        <div class="buttons">
          <OpenButton
            needs="write"
            onClick={() => draft.set({ title: task.title, description: task.description })}
          >
            Edit
          </OpenButton>
          <ActionButton
            needs="write"
            tone="danger"
            confirm={`Cancel the task “${task.title}”?`}
            work={() => edit({ status: "cancelled" })}
          >
            Cancel task
          </ActionButton>
        </div>
      </div>
    </>
  );
}

function Blocker({ id, drop }: { id: string; drop(): Promise<void> }): JSX.Element {
  const { team, link } = useScope();
  const { value: blocker } = useLoading(() => team.tasks.get(id).catch(nullIfMissing), {
    staleOn: /^task\./,
  });
  return (
    <div class="buttons">
      <span class="grow">
        Waits for <a href={link("tasks", id)}>{blocker?.title ?? "another task"}</a>{" "}
        {blocker && <Badge status={blocker.status} />}
      </span>
      <ActionButton needs="write" work={drop}>
        Drop dependency
      </ActionButton>
    </div>
  );
}
