import { useContext, useEffect, useRef, useState } from "preact/hooks";
import { pause } from "../../client/backoff.ts";
import { isTransient } from "../../client/errors.ts";
import type { Page, PageOptions, TeamEvent } from "../../client/index.ts";
import { PACE } from "../limits.ts";
import { ScopeContext } from "./scope.ts";

export interface Loading<T> {
  /** The last value that loaded. It stays through a failed reload. */
  value?: T;
  error?: unknown;
  reload(): void;
}

export interface LoadOptions {
  /** Which events make the value stale: a pattern for their type, or a test. */
  staleOn?: RegExp | ((event: TeamEvent) => boolean);
  /** What `load` depends on. When one changes, the value is dropped and loaded afresh. */
  inputs?: unknown[];
}

/** Runs `work` when asked, but one at a time and with a rest between. What is asked meanwhile becomes one more run. */
function paced(work: () => Promise<void>, signal: AbortSignal): () => Promise<void> {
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
      // A slow answer earns a longer rest, so that watching never keeps a busy team busier.
      await pause(Math.min(Math.max(PACE.reloadMs, Date.now() - startedAt), PACE.retryMs));
    }
    isRunning = false;
  };
}

/** Loads a value from the API, and again whenever it goes stale or the connection returns. `load` gets the last value. */
export function useLoading<T>(
  load: (previous?: T) => Promise<T>,
  { staleOn, inputs = [] }: LoadOptions = {},
): Loading<T> {
  const scope = useContext(ScopeContext);
  const [state, setState] = useState<{ value?: T; error?: unknown }>({});
  const reload = useRef(() => {});

  useEffect(() => {
    const leaving = new AbortController();
    const { signal } = leaving;
    let value: T | undefined;
    let retry: ReturnType<typeof setTimeout> | undefined;
    const ask = paced(async () => {
      let error: unknown;
      clearTimeout(retry);
      try {
        value = await load(value);
      } catch (thrown) {
        error = thrown;
        if (isTransient(error)) retry = setTimeout(ask, PACE.retryMs);
      }
      if (!signal.aborted) setState({ value, error });
    }, signal);

    const stopListening = scope?.feed.listen((event) => {
      const isStale = event ? event.seq !== undefined && spoils(event) : scope.feed.connection !== "lost";
      if (isStale) void ask();
    });
    const spoils = (event: TeamEvent): boolean =>
      staleOn instanceof RegExp ? staleOn.test(event.type) : (staleOn?.(event) ?? false);

    setState({});
    reload.current = ask;
    void ask();
    return () => {
      leaving.abort();
      stopListening?.();
    };
  }, inputs);

  return { ...state, reload: () => void reload.current() };
}

export interface Paging<T> extends Loading<T[]> {
  previous?: () => void;
  next?: () => void;
}

/** One page of a list at a time, so that a long list costs no more than a short one. */
export function usePaging<T>(
  list: (page: PageOptions) => Promise<Page<T>>,
  { staleOn, inputs = [] }: LoadOptions = {},
): Paging<T> {
  const filter = JSON.stringify(inputs);
  const [trail, setTrail] = useState<{ filter: string; cursors: string[] }>({ filter, cursors: [] });
  const cursors = trail.filter === filter ? trail.cursors : [];
  const cursor = cursors.at(-1);
  const page = useLoading(() => list({ cursor }), { staleOn, inputs: [filter, cursor] });
  const following = page.value?.next_cursor;
  return {
    ...page,
    value: page.value?.data,
    previous: cursor === undefined ? undefined : () => setTrail({ filter, cursors: cursors.slice(0, -1) }),
    next: following ? () => setTrail({ filter, cursors: [...cursors, following] }) : undefined,
  };
}

export interface Action {
  isBusy: boolean;
  error?: unknown;
  /** Does nothing while an earlier run is going, so a double click acts once. */
  run(work: () => Promise<unknown>): Promise<void>;
}

/** Something that a person asks for, which may take a while and may be refused. */
export function useAction(): Action {
  const [state, setState] = useState<{ isBusy: boolean; error?: unknown }>({ isBusy: false });
  const isRunning = useRef(false);
  const run = async (work: () => Promise<unknown>): Promise<void> => {
    if (isRunning.current) return;
    isRunning.current = true;
    setState({ isBusy: true });
    try {
      await work();
      setState({ isBusy: false });
    } catch (error) {
      setState({ isBusy: false, error });
    }
    isRunning.current = false;
  };
  return { ...state, run };
}
