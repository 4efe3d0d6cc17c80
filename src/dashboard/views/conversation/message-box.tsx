import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Job } from "../../../client/index.ts";
import { LEAD } from "../../../records/names.ts";
import { INPUT_LIMITS } from "../../../util/limits.ts";
import { useRight } from "../../state/account.ts";
import { randomKey, useAction } from "../../state/action.ts";
import { useDraft } from "../../state/drafts.ts";
import { useScope } from "../../state/scope.ts";
import { Composer } from "../../ui/composer.tsx";
import { Choice } from "../../ui/fields.tsx";
import { Failure } from "../../ui/loaded.tsx";
import { type ChosenFile, DropZone, FileButton } from "../../ui/transfer.tsx";
import { Revive } from "../members/controls.tsx";
import { activeNames, useRoster } from "../members/roster.tsx";
import { type Attempt, deliver } from "./send.ts";

/** The option under "To" that means the open job. It cannot clash with a member's name, which has no space. */
const OPEN_JOB = "open job";

interface Props {
  thread: string;
  /** The job that a message joins, unless the person chooses a new one. */
  openJob?: Job;
  onSent(job: Job): void;
}

/** Where a person writes to the team. A team has one draft, which follows them from view to view and thread to thread. */
export function MessageBox({ thread, openJob, onSent }: Props): JSX.Element {
  const { team } = useScope();
  const roster = useRoster(thread);
  const draft = useDraft<string>("message");
  const attached = useDraft<ChosenFile[]>("attachments", { isInMemory: true });
  const unconfirmed = useDraft<Attempt & { message: string }>("attempt");
  const [chosen, setChosen] = useState(OPEN_JOB);
  const [sending, attaching] = [useAction(), useAction()];
  if (!useRight("write"))
    return <p class="muted">This key can read the conversation, but cannot write in it.</p>;

  const files = attached.value ?? [];
  const joins = chosen === OPEN_JOB && openJob?.owner ? openJob.id : undefined;
  const to = chosen === OPEN_JOB ? LEAD : chosen;
  const stopped = roster.value?.find(({ name, status }) => name === to && status === "shutdown");

  const send = async (content: string): Promise<void> => {
    const message = JSON.stringify([
      content,
      thread,
      to,
      files.map(({ path, file }) => [path, file.lastModified]),
    ]);
    const earlier = unconfirmed.latest();
    const attempt =
      earlier?.message === message ? earlier : { message, idempotencyKey: randomKey(), joins, to };
    unconfirmed.set(attempt);
    const job = await deliver(team, { content, thread, files }, attempt);
    unconfirmed.set();
    attached.set(attached.latest()?.filter((file) => !files.includes(file)));
    setChosen(OPEN_JOB);
    onSent(job);
  };
  const attach = (more: Promise<ChosenFile[]>): Promise<void> =>
    attaching.run(async () => {
      const byPath = new Map([...files, ...(await more)].map((file) => [file.path, file]));
      if (byPath.size > INPUT_LIMITS.attachments) {
        throw new Error(
          `A message takes at most ${INPUT_LIMITS.attachments} files. Upload more under Files.`,
        );
      }
      attached.set([...byPath.values()]);
    });

  return (
    <DropZone onFiles={attach}>
      {stopped && (
        <div class="buttons">
          <span class="grow">{to} is stopped in this thread.</span>
          <Revive member={stopped} />
        </div>
      )}
      {files.length > 0 && (
        <ul class="chips" aria-label="Files to send">
          {files.map((file) => (
            <li key={file.path}>
              {file.path}
              <button
                type="button"
                class="plain"
                aria-label={`Remove ${file.path}`}
                onClick={() => attached.set(files.filter((other) => other !== file))}
              >
                ×
              </button>
            </li>
          ))}
        </ul>
      )}
      <Composer
        label="Message"
        placeholder={joins ? "Add to the job, or correct it" : "What should the team do?"}
        button="Send"
        draft={draft}
        action={sending}
        send={send}
      >
        <FileButton onFiles={attach}>Attach</FileButton>
        <Choice
          label="To"
          value={joins ? OPEN_JOB : to}
          options={[...(openJob?.owner ? [OPEN_JOB] : []), ...activeNames(roster)]}
          name={(name) => (name === OPEN_JOB ? "the open job" : `${name}${openJob ? ", as a new job" : ""}`)}
          onChoose={setChosen}
        />
      </Composer>
      <Failure error={attaching.error} />
    </DropZone>
  );
}
