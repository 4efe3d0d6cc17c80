import { createContext } from "preact";
import { useContext, useEffect, useState } from "preact/hooks";
import type { Kumi, TeamClient } from "../../client/index.ts";
import type { Feed } from "./feed.ts";

/** The thread that a job goes to, and whose members are shown, when none is chosen. */
export const MAIN_THREAD = "main";

/** The team and thread that the page is looking at. Views are mounted afresh when either changes. */
export interface Scope {
  kumi: Kumi;
  team: TeamClient;
  /** Unset: all threads. */
  thread?: string;
  feed: Feed;
  link(view: string, id?: string): string;
  /** A link to a member, which exists only within a thread. */
  memberLink(name: string, thread: string): string;
}

export const ScopeContext = createContext<Scope | null>(null);

export function useScope(): Scope {
  const scope = useContext(ScopeContext);
  if (!scope) throw new Error("This view needs a team.");
  return scope;
}

/** A value of the feed, kept up to date. */
export function useFeed<T>(read: (feed: Feed) => T): T {
  const { feed } = useScope();
  const [value, setValue] = useState(() => read(feed));
  useEffect(() => {
    setValue(read(feed));
    return feed.listen(() => setValue(read(feed)));
  }, [feed, read]);
  return value;
}
