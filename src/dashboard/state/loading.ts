import { useContext, useEffect, useState } from "preact/hooks";
import { pause } from "../../client/backoff.ts";
import { isTransient } from "../../client/errors.ts";
import type { Page, PageOptions, TeamEvent } from "../../client/index.ts";
import { PACE } from "../limits.ts";
import { ScopeContext } from "./scope.ts";

/**
 * Everything on the page is read through `useLoading`, so one rule keeps it current. A value is loaded again:
 * after an event that concerns it, after any action on this page, when the tab or the connection comes back,
 * and at intervals if it can change without an event.
 */

export interface Loading<T> {
  /** The last value that loaded. It stays through a failed reload. */
  value?: T;
  error?: unknown;
}

export interface LoadOptions<T> {
  /** Which events make the value stale: a pattern for their type, or a test that also gets the value. */
  staleOn?: RegExp | ((event: TeamEvent, value?: T) => boolean);
  /** Whether the value can change with no event in this team's stream. */
  isPolled?: boolean;
  /** The least time between loads, for a value that costs the server more than most. */
  restMs?: number;
  /** What `load` depends on. When one changes, the value is dropped and loaded afresh. */
  inputs?: unknown[];
}

const reloaders = new Set<() => void>();

export function reloadAll(): void {
  for (const reload of reloaders) reload();
}

document.addEventListener("visibilitychange", () => document.hidden || reloadAll());

/** Wraps `work` so that its runs never overlap and are `restMs` apart. Calls made meanwhile cause one more run. */
function throttle(work: () => Promise<void>, restMs: number, signal: AbortSignal): () => Promise<void> {
  let isWanted = false;
  let isRunning = false;
  return async () => {
    isWanted = true;
    if (isRunning) return;
    isRunning = true;
    while (isWanted && !signal.aborted) {
      isWanted = false;
      const startedAt = Date.now();
      await work();
      // A slow answer is followed by a longer rest, so that the page adds little load to a busy team.
      await pause(Math.max(restMs, Math.min(Date.now() - startedAt, PACE.retryMs)));
    }
    isRunning = false;
  };
}

/** Loads a value from the API, and keeps it current. `load` gets the last value. */
export function useLoading<T>(load: (previous?: T) => Promise<T>, options: LoadOptions<T> = {}): Loading<T> {
  const { staleOn, isPolled, restMs = PACE.reloadMs } = options;
  const feed = useContext(ScopeContext)?.feed;
  const inputs = [feed, ...(options.inputs ?? [])];
  const [state, setState] = useState<Loading<T> & { inputs?: unknown[] }>({});

  useEffect(() => {
    const unmount = new AbortController();
    let value: T | undefined;
    let timer: ReturnType<typeof setTimeout> | undefined;
    const loadOnce = async (): Promise<void> => {
      const startedAt = Date.now();
      let error: unknown;
      clearTimeout(timer);
      try {
        value = await load(value);
      } catch (thrown) {
        error = thrown;
      }
      if (unmount.signal.aborted) return;
      setState({ value, error, inputs });
      const pollMs = Math.max(PACE.pollMs, (Date.now() - startedAt) / PACE.pollShare);
      if (isTransient(error)) timer = setTimeout(reload, PACE.retryMs);
      else if (isPolled) timer = setTimeout(() => document.hidden || reload(), pollMs);
    };
    const reload = throttle(loadOnce, restMs, unmount.signal);

    const concerns = (event: TeamEvent): boolean =>
      staleOn instanceof RegExp ? staleOn.test(event.type) : (staleOn?.(event, value) ?? false);
    const stopListening = feed?.listen((event) => {
      // Live events, which have no seq, change nothing that is stored.
      const isStale = event ? event.seq !== undefined && concerns(event) : feed.connection !== "reconnecting";
      if (isStale) void reload();
    });
    reloaders.add(reload);
    void reload();
    return () => {
      unmount.abort();
      reloaders.delete(reload);
      stopListening?.();
    };
  }, inputs);

  // A value that was loaded for other inputs is not shown.
  return state.inputs?.every((input, index) => input === inputs[index]) ? state : {};
}

export interface Paging<T> extends Loading<T[]> {
  previous?: () => void;
  next?: () => void;
  /** Turns to the first page. */
  rewind(): void;
}

/** Where a list stands: the cursors that led to its page, and the inputs, as JSON, for which they are valid. */
interface Position {
  filter: string;
  cursors: string[];
}

/**
 * One page of a list at a time, so that a long list costs no more than a short one. The page is noted in the
 * tab's history under `name`, so that Back returns to it.
 */
export function usePaging<T>(
  name: string,
  list: (page: PageOptions) => Promise<Page<T>>,
  options: LoadOptions<Page<T>> = {},
): Paging<T> {
  const filter = JSON.stringify(options.inputs ?? []);
  const [position, setPosition] = useState<Position | undefined>(history.state?.[name]);
  const cursors = position?.filter === filter ? position.cursors : [];
  const cursor = cursors.at(-1);
  const page = useLoading(() => list({ cursor }), { ...options, inputs: [filter, cursor] });
  const following = page.value?.next_cursor;
  const turnTo = (turned: string[]) => (): void => {
    history.replaceState({ ...history.state, [name]: { filter, cursors: turned } }, "");
    setPosition({ filter, cursors: turned });
  };
  return {
    error: page.error,
    value: page.value?.data,
    previous: cursor === undefined ? undefined : turnTo(cursors.slice(0, -1)),
    rewind: turnTo([]),
    next: following ? turnTo([...cursors, following]) : undefined,
  };
}
