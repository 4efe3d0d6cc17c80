import type { JSX } from "preact";
import type { Job, JobWarning, Wait } from "../../../client/index.ts";
import { words } from "../../../client/wording.ts";
import { forPeople } from "../../format.ts";
import { SHOWN } from "../../limits.ts";
import { nullIfMissing } from "../../state/api.ts";
import { useLoading } from "../../state/loading.ts";
import { useScope } from "../../state/scope.ts";
import { Badge, Card } from "../../ui/basics.tsx";
import { Loaded } from "../../ui/loaded.tsx";
import { Text } from "../../ui/text.tsx";
import { TaskControls } from "../tasks/controls.tsx";

type Code = NonNullable<Job["error"]>["code"] | JobWarning["code"];

/** What a person can do about a cause, where its own message does not say. */
const ADVICE: Partial<Record<Code, string>> = {
  outcome_unknown: "Check whether it happened before you retry.",
  member_failed: "Its part of the work is missing. Mend the cause, and retry.",
  model_error: "Mend the cause, and retry.",
  owner_stopped: "Revive it under Members, and retry.",
  expired: "Retry, and the team will ask again.",
};

/** Why a job did not simply complete, with what went wrong on the way. For a job that went well, nothing. */
export function Ending({ job }: { job: Job }): JSX.Element | null {
  const { status, error, warnings, cancelled_by, waiting_on, result } = job;
  const isUnfinished = job.ended_at !== null && status !== "completed";
  if (!isUnfinished && warnings.length === 0) return null;
  // An owner that gives up writes the message itself, and it is then also the result.
  const message = error?.code === "gave_up" ? error.message : forPeople(error?.message ?? "");
  return (
    <Card title={isUnfinished ? "Why it ended" : "Warnings"} tone={status === "failed" ? "bad" : "ask"}>
      <ul class="causes">
        {warnings.map((warning) => (
          <Cause key={warning.message} code={warning.code} text={forPeople(warning.message)} />
        ))}
        {error && (
          <Cause
            code={error.code}
            text={message === result ? `${job.owner} gave up. Its reply says why.` : message}
          />
        )}
        {status === "cancelled" && (
          <Cause
            code="cancelled"
            text={cancelled_by ? `It was cancelled with the key “${cancelled_by}”.` : "It was cancelled."}
          />
        )}
      </ul>
      {status === "incomplete" &&
        waiting_on.slice(0, SHOWN.waits).map((wait) => <LeftTask key={wait.id} wait={wait} jobId={job.id} />)}
    </Card>
  );
}

function Cause({ code, text }: { code: Code | "cancelled"; text: string }): JSX.Element {
  const advice = code !== "cancelled" && ADVICE[code];
  return (
    <li>
      <span class="kind">{words(code)}</span>
      <div>
        <Text>{text}</Text>
        {advice && <p class="muted">{advice}</p>}
      </div>
    </li>
  );
}

/** A task that the job ended without. The job's own record of it never changes, so this reads the task as it is now. */
function LeftTask({ wait, jobId }: { wait: Wait; jobId: string }): JSX.Element {
  const { team, link } = useScope();
  const loading = useLoading(() => team.tasks.get(wait.id).catch(nullIfMissing), { staleOn: /^task\./ });
  return (
    <Loaded from={loading}>
      {(task) =>
        task && (
          <article class="entry" aria-label={task.title}>
            <header>
              <a href={link("tasks", task.id)}>{task.title}</a>
              {task.status !== "pending" && <Badge status={task.status} />}
            </header>
            {task.job_id !== jobId && (
              <p>
                It was taken up in <a href={link("jobs", task.job_id)}>another job</a>.
              </p>
            )}
            {task.job_id === jobId && task.status === "pending" && (
              <>
                <p>{forPeople(wait.text ?? wait.summary)}</p>
                <TaskControls task={task} />
              </>
            )}
          </article>
        )
      }
    </Loaded>
  );
}
