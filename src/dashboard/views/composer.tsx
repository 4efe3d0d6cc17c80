import type { ComponentChildren, JSX } from "preact";
import { useRef, useState } from "preact/hooks";
import { PACE } from "../limits.ts";
import { useAction } from "../state/loading.ts";
import { go } from "../state/route.ts";
import { MAIN_THREAD, useScope } from "../state/scope.ts";
import { Choice } from "../ui/basics.tsx";
import { Failure } from "../ui/loaded.tsx";

interface ComposerProps {
  label: string;
  placeholder: string;
  button: string;
  send(content: string): Promise<unknown>;
  children?: ComponentChildren;
}

/** A box for a message. The text stays in it until the server has accepted it. */
export function Composer({ label, placeholder, button, send, children }: ComposerProps): JSX.Element {
  const [content, setContent] = useState("");
  const action = useAction();
  const isBlank = content.trim() === "";

  const onSubmit = (event: Event): void => {
    event.preventDefault();
    if (isBlank) return;
    void action.run(async () => {
      await send(content);
      setContent((current) => (current === content ? "" : current));
    });
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) onSubmit(event);
  };

  return (
    <form class="composer" onSubmit={onSubmit}>
      <textarea
        aria-label={label}
        placeholder={placeholder}
        rows={2}
        value={content}
        onInput={(event) => setContent(event.currentTarget.value)}
        onKeyDown={onKeyDown}
      />
      <div class="buttons">
        {children}
        <span class="hint">Ctrl + Enter</span>
        <button type="submit" class="primary" disabled={isBlank} aria-busy={action.isBusy}>
          {button}
        </button>
      </div>
      <Failure error={action.error} />
    </form>
  );
}

export function SendWork({ members }: { members: string[] }): JSX.Element {
  const { team, thread: shownThread, link } = useScope();
  const [to, setTo] = useState("lead");
  const [typedThread, setThread] = useState(shownThread ?? "");
  const thread = typedThread || MAIN_THREAD;

  // Pressing Send again, after an answer that never came, finds the same job.
  const attempt = useRef({ spec: "", idempotencyKey: "" });
  const send = async (content: string): Promise<void> => {
    const spec = JSON.stringify([content, to, thread]);
    if (attempt.current.spec !== spec) attempt.current = { spec, idempotencyKey: crypto.randomUUID() };
    const { idempotencyKey } = attempt.current;
    const job = await team.jobs.create({ content, to, thread }, { idempotencyKey, retryForMs: PACE.sendMs });
    go(link("jobs", job.id));
  };

  return (
    <Composer
      label="What should the team do?"
      placeholder="What should the team do?"
      button="Send"
      send={send}
    >
      <Choice label="To" value={to} options={members} onChoose={setTo} />
      <label class="choice">
        <span>In thread</span>
        <input
          type="text"
          placeholder={MAIN_THREAD}
          value={typedThread}
          onInput={(event) => setThread(event.currentTarget.value)}
        />
      </label>
    </Composer>
  );
}
