import type { JSX } from "preact";
import { useRef, useState } from "preact/hooks";
import { stringify } from "yaml";
import { KumiError, type Problem } from "../../client/index.ts";
import { forPeople } from "../format.ts";
import { type Right, useAccount, useRight } from "../state/account.ts";
import type { Work } from "../state/action.ts";
import { ActionButton, ActionForm } from "./actions.tsx";
import { Card, type Parent } from "./basics.tsx";
import { Field } from "./fields.tsx";

export function toYaml(value: unknown): string {
  return stringify(value, { lineWidth: 0, aliasDuplicateObjects: false });
}

interface Props extends Parent {
  needs: Right;
  label: string;
  submit: string;
  text: string;
  onInput(text: string): void;
  /** Sends the text. The problems in a refusal are shown with their lines. */
  work: Work;
  onCancel?(): void;
}

/** A form around an editor for a team file or a template. `children` stand above the editor. */
export function YamlForm({ label, text, onInput, work, children, ...form }: Props): JSX.Element {
  const editor = useRef<HTMLTextAreaElement>(null);
  const [problems, setProblems] = useState<Problem[]>([]);
  const lines = text.split("\n");

  const send: Work = async (idempotencyKey) => {
    setProblems([]);
    try {
      await work(idempotencyKey);
    } catch (error) {
      if (!(error instanceof KumiError) || error.details.length === 0) throw error;
      setProblems(error.details.toSorted((a, b) => (a.line ?? 0) - (b.line ?? 0)));
    }
  };
  const selectLine = (line: number): void => {
    const start = lines.slice(0, line - 1).reduce((sum, { length }) => sum + length + 1, 0);
    editor.current?.focus({ preventScroll: true });
    editor.current?.setSelectionRange(start, start + (lines[line - 1]?.length ?? 0));
    editor.current?.previousElementSibling?.children[line - 1]?.scrollIntoView({ block: "center" });
  };

  return (
    <ActionForm {...form} work={send}>
      {children}
      <div class="editor">
        <div aria-hidden="true">
          {lines.map((_, index) => (
            <div key={index} class={problems.some(({ line }) => line === index + 1) ? "faulty" : undefined}>
              {index + 1}
            </div>
          ))}
        </div>
        <textarea
          ref={editor}
          aria-label={label}
          rows={lines.length + 1}
          wrap="off"
          spellcheck={false}
          autocapitalize="off"
          value={text}
          onInput={(event) => onInput(event.currentTarget.value)}
        />
      </div>
      {problems.length > 0 && (
        <div class="failure problems" role="alert">
          {problems.map(({ line, path, message, missing_secret }) => (
            <div key={path + message}>
              {line !== undefined && (
                <button type="button" class="plain" onClick={() => selectLine(line)}>
                  Line {line}
                </button>
              )}{" "}
              {path && `${path}: `}
              {forPeople(message)}
              {missing_secret && <SetSecret name={missing_secret} />}
            </div>
          ))}
        </div>
      )}
    </ActionForm>
  );
}

/** Says that the server took a file, with its warnings. `children` are further warnings. */
export function Accepted({
  title,
  warnings,
  children,
}: Parent & { title: string; warnings: string[] }): JSX.Element {
  return (
    <Card title={title} tone={warnings.length > 0 || children ? "ask" : "good"}>
      {warnings.map((warning) => (
        <p key={warning}>{forPeople(warning)}</p>
      ))}
      {children}
    </Card>
  );
}

/** Sets a secret that the file names. The value is not kept as a draft, so it never reaches the browser's storage. */
function SetSecret({ name }: { name: string }): JSX.Element | null {
  const { kumi } = useAccount();
  const [value, setValue] = useState("");
  const [isSet, markSet] = useState(false);
  if (!useRight("tenant")) return null;
  if (isSet) return <p>It is set now. Send the file again.</p>;
  return (
    <div class="buttons">
      <Field label={`Value of ${name}`} type="password" isOptional value={value} onInput={setValue} />
      <ActionButton needs="manage" work={() => kumi.secrets.set(name, value).then(() => markSet(true))}>
        Set secret
      </ActionButton>
    </div>
  );
}
