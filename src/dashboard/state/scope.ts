import { createContext } from "preact";
import { useContext, useEffect, useMemo, useState } from "preact/hooks";
import type { TeamClient } from "../../client/index.ts";
import type { Account } from "./account.ts";
import { Feed } from "./feed.ts";
import { linkTo } from "./route.ts";

/** The team and thread that the page is looking at. Views are mounted afresh when either changes. */
export interface Scope {
  team: TeamClient;
  /** Unset: all threads. */
  thread?: string;
  feed: Feed;
  link(view: string, id?: string): string;
  /** A link to something that exists only within a thread, such as a member or a conversation. */
  linkIn(thread: string, view: string, id?: string): string;
}

export const ScopeContext = createContext<Scope | null>(null);

export function useScope(): Scope {
  const scope = useContext(ScopeContext);
  if (!scope) throw new Error("This view needs a team.");
  return scope;
}

/** Makes the scope of a team, and follows its events until the team changes. With no team there is none. */
export function useNewScope({ kumi, teams }: Account, name?: string, thread?: string): Scope | null {
  const [restarts, setRestarts] = useState(0);
  const source = useMemo(
    () => (name ? { team: kumi.team(name), feed: new Feed() } : null),
    [kumi, name, restarts],
  );
  // A feed gives up on a team that does not exist, so it starts again if the team is made later.
  const createdAt = teams.value?.find((team) => team.name === name)?.created_at;
  useEffect(() => {
    if (createdAt && source?.feed.connection === "disconnected") setRestarts(restarts + 1);
  }, [createdAt]);
  useEffect(() => {
    const unmount = new AbortController();
    void source?.feed.follow(source.team, unmount.signal);
    return () => unmount.abort();
  }, [source]);
  return (
    source && {
      ...source,
      thread,
      link: (view, id) => linkTo({ team: name, thread, view, id }),
      linkIn: (home, view, id) => linkTo({ team: name, thread: home, view, id }),
    }
  );
}

/** A field of the feed, kept up to date. */
export function useFeed<Field extends "connection" | "outputs">(field: Field): Feed[Field] {
  const { feed } = useScope();
  const [, setValue] = useState(feed[field]);
  useEffect(() => {
    setValue(feed[field]);
    return feed.listen(() => setValue(feed[field]));
  }, [feed, field]);
  return feed[field];
}
