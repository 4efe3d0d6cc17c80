import type { JSX } from "preact";
import { type Right, useRight } from "../state/account.ts";
import { type Action, useAction, type Work } from "../state/action.ts";
import { useSteadiness } from "../state/steadiness.ts";
import type { Parent } from "./basics.tsx";
import { Failure } from "./loaded.tsx";

/**
 * The controls that change something. Each names the right that it needs, and is drawn only for a key that has it.
 */

interface ButtonProps extends Parent {
  needs: Right;
  tone?: "primary" | "danger";
  /** For what cannot be undone: the question to ask first. */
  confirm?: string;
  /** For buttons that exclude each other. They share one action, whose error their parent shows. */
  action?: Action;
  work: Work;
}

/** A button that acts on one press: never on the second click of two, nor while it is not steady. */
export function ActionButton(props: ButtonProps): JSX.Element | null {
  return useRight(props.needs) ? <GuardedButton {...props} /> : null;
}

function GuardedButton({ tone, confirm, action: shared, work, children }: ButtonProps): JSX.Element {
  const own = useAction();
  const action = shared ?? own;
  const { ref, isSteady, unsettle } = useSteadiness();
  const onClick = async (event: MouseEvent): Promise<void> => {
    if (event.detail > 1 || !isSteady() || action.isBusy) return;
    if (confirm !== undefined && !window.confirm(confirm)) return;
    await action.run(work);
    unsettle();
  };
  return (
    <>
      <button
        ref={ref}
        type="button"
        class={tone}
        aria-disabled={action.isBusy || !isSteady()}
        onClick={onClick}
        onKeyDown={(event) => event.repeat && event.key === "Enter" && event.preventDefault()}
      >
        {children}
      </button>
      <Failure error={own.error} />
    </>
  );
}

interface FormProps extends Parent {
  needs: Right;
  /** The words on the button that submits it. */
  submit: string;
  confirm?: string;
  work: Work;
  /** Adds a Cancel button. */
  onCancel?(): void;
}

export function ActionForm(props: FormProps): JSX.Element | null {
  const { needs, submit, confirm, work, onCancel, children } = props;
  const action = useAction();
  if (!useRight(needs)) return null;
  const onSubmit = (event: Event): void => {
    event.preventDefault();
    if (confirm === undefined || window.confirm(confirm)) void action.run(work);
  };
  return (
    <form class="form" onSubmit={onSubmit}>
      {children}
      <div class="buttons">
        {onCancel && (
          <button type="button" onClick={onCancel}>
            Cancel
          </button>
        )}
        <button
          type="submit"
          class="primary"
          aria-disabled={action.isBusy}
          onClick={(event) => event.detail > 1 && event.preventDefault()}
        >
          {submit}
        </button>
      </div>
      <Failure error={action.error} />
    </form>
  );
}

/** A button that opens a form. It is drawn only for a key that could submit that form. */
export function OpenButton({
  needs,
  onClick,
  children,
}: Parent & { needs: Right; onClick(): void }): JSX.Element | null {
  if (!useRight(needs)) return null;
  return (
    <button type="button" onClick={onClick}>
      {children}
    </button>
  );
}
