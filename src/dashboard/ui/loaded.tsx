import type { ComponentChildren, JSX } from "preact";
import { isTransient } from "../../client/errors.ts";
import { forPeople } from "../format.ts";
import { hasCode } from "../state/api.ts";
import { type Loading, type Paging, reloadAll } from "../state/loading.ts";
import type { Parent } from "./basics.tsx";

export function Failure({ error, children }: Parent & { error: unknown }): JSX.Element | null {
  if (!error) return null;
  return (
    <p class="failure" role="alert">
      <span>
        {error instanceof Error ? forPeople(error.message) : String(error)}
        {hasCode(error, "unreachable") && " Check that Kumi is running, and that you are online."}
      </span>
      {children}
    </p>
  );
}

interface LoadedProps<T> {
  from: Loading<T>;
  children(value: T): ComponentChildren;
}

/** Shows a value once it is there. If a reload fails with a transient error, the last value stays in view. */
export function Loaded<T>({ from: { value, error }, children }: LoadedProps<T>): ComponentChildren {
  if (error && (value === undefined || !isTransient(error))) {
    return (
      <Failure error={error}>
        <button type="button" onClick={reloadAll}>
          Try again
        </button>
      </Failure>
    );
  }
  return value === undefined ? <p class="loading">Loading…</p> : children(value);
}

interface PagedProps<T> {
  from: Paging<T>;
  /** Shown when the page has no rows. Without it, `children` gets the empty list. */
  empty?: ComponentChildren;
  /** The words on the two buttons. */
  turns?: [previous: string, next: string];
  children(rows: T[]): ComponentChildren;
}

export const NEWEST_FIRST: [string, string] = ["Newer", "Older"];

export function Paged<T>({
  from,
  empty,
  turns = ["Previous", "Next"],
  children,
}: PagedProps<T>): JSX.Element {
  const { previous, next } = from;
  return (
    <>
      <Loaded from={from}>{(rows) => (rows.length === 0 && empty ? empty : children(rows))}</Loaded>
      {(previous || next) && (
        <div class="pager">
          <button type="button" disabled={!previous} onClick={previous}>
            {turns[0]}
          </button>
          <button type="button" disabled={!next} onClick={next}>
            {turns[1]}
          </button>
        </div>
      )}
    </>
  );
}
