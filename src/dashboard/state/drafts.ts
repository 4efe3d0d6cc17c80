import { useContext, useLayoutEffect, useState } from "preact/hooks";
import { parseJson } from "../../client/errors.ts";
import { useAccount } from "./account.ts";
import { ScopeContext } from "./scope.ts";
import { readItem, removeItems, writeItem } from "./storage.ts";

/** What a person has typed and not yet sent. It outlives the view that shows it, and a reload of the tab. */

const PREFIX = "draft/";

const drafts = new Map<string, unknown>();
const listeners = new Set<() => void>();

export interface Draft<T> {
  /** Undefined while nothing is drafted. */
  value: T | undefined;
  /** Without a value, discards the draft. */
  set(value?: T): void;
  /** The value now, for work that began before the last keystroke. */
  latest(): T | undefined;
}

/** The chosen team's draft of this name. `isInMemory` is for a value that JSON cannot hold, such as files. */
export function useDraft<T>(name: string, { isInMemory = false } = {}): Draft<T> {
  const key = [PREFIX + useAccount().tenant, useContext(ScopeContext)?.team.name, name].join("/");
  const latest = (): T | undefined => {
    if (!drafts.has(key)) drafts.set(key, parseJson(readItem("sessionStorage", key) ?? ""));
    // The cast is safe because only `set` writes under this key.
    return drafts.get(key) as T | undefined;
  };
  const [, redraw] = useState(latest);
  useLayoutEffect(() => {
    const listener = (): void => redraw(latest());
    listener();
    listeners.add(listener);
    return () => void listeners.delete(listener);
  }, [key]);
  const set = (value?: T): void => {
    drafts.set(key, value);
    if (!isInMemory) writeItem("sessionStorage", key, JSON.stringify(value));
    for (const listener of listeners) listener();
  };
  return { value: latest(), set, latest };
}

export function forgetDrafts(): void {
  drafts.clear();
  removeItems("sessionStorage", PREFIX);
}
