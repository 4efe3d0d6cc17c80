import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { MAIN_THREAD } from "../../../records/names.ts";
import { threadName } from "../../format.ts";
import { SHOWN } from "../../limits.ts";
import { usePaging } from "../../state/loading.ts";
import { go } from "../../state/route.ts";
import { useScope } from "../../state/scope.ts";
import { ActionForm, OpenButton } from "../../ui/actions.tsx";
import { Card, Empty, Heading } from "../../ui/basics.tsx";
import { Field } from "../../ui/fields.tsx";
import { History } from "../../ui/history.tsx";
import type { ViewProps } from "../list.ts";
import { Exchange } from "./exchange.tsx";
import { MessageBox } from "./message-box.tsx";

export function Conversation({ activity }: ViewProps): JSX.Element {
  const { team, thread = MAIN_THREAD, link } = useScope();
  const [isNaming, setNaming] = useState(false);
  const jobs = usePaging(
    "exchanges",
    (page) => team.jobs.list({ ...page, thread, order: "desc", limit: SHOWN.exchanges }),
    { staleOn: (event) => event.thread === thread && event.type.startsWith("job.") },
  );
  const [jumps, setJumps] = useState(0);
  const showLatest = (): void => {
    jobs.rewind();
    setJumps(jumps + 1);
  };
  const openJob = activity.value?.jobs.findLast((job) => job.thread === thread);
  const asksElsewhere = activity.value?.asks.some((ask) => !jobs.value?.some(({ id }) => id === ask.job_id));
  const empty = (
    <Empty title={`Talk to ${team.name}`}>
      Say what you need, and attach any files. The team remembers what is said in this thread.
    </Empty>
  );
  return (
    <>
      <Heading title={`Conversation in ${threadName(thread)}`}>
        {jobs.value && asksElsewhere && <a href={link("approvals")}>Other decisions wait for you</a>}
        <OpenButton needs="write" onClick={() => setNaming(true)}>
          New thread
        </OpenButton>
      </Heading>
      {isNaming && <NewThread onClose={() => setNaming(false)} />}
      <History label="Turns" jumps={jumps} from={jobs} empty={empty}>
        {(rows) => rows.map((job) => <Exchange key={job.id} listed={job} />)}
      </History>
      <MessageBox thread={thread} openJob={openJob} onSent={showLatest} />
    </>
  );
}

/** Asks for a thread's name, and opens its empty conversation. The thread itself is made by its first job. */
function NewThread({ onClose }: { onClose(): void }): JSX.Element {
  const { linkIn } = useScope();
  const [name, setName] = useState("");
  const start = async (): Promise<void> => {
    go(linkIn(name.trim(), "conversation"));
    onClose();
  };
  return (
    <Card title="New thread" aside={<span class="muted">Its members start with no history</span>}>
      <ActionForm needs="write" submit="Start" work={start} onCancel={onClose}>
        <Field label="Name of the thread" value={name} onInput={setName} />
      </ActionForm>
    </Card>
  );
}
