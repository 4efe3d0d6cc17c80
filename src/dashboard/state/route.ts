import { useLayoutEffect, useState } from "preact/hooks";

/** Where the page is. It lives in the fragment, so it can be linked to and the server has one page to serve. */
export interface Route {
  team?: string;
  /** Unset: all threads. */
  thread?: string;
  view?: string;
  /** The job, task, member, file or template that the view shows. */
  id?: string;
  /** A view's own choices, such as a filter. */
  [choice: string]: string | undefined;
}

/** Reads the route from the address. A sign-in link's key and tenant are dropped, so that no link repeats them. */
function routeInAddress(): Route {
  const parts = [...new URLSearchParams(location.hash.slice(1))].filter(([, value]) => value !== "");
  const { key: _key, tenant: _tenant, ...route }: Route = Object.fromEntries(parts);
  return { ...route, team: route.team?.toLowerCase() };
}

let current = routeInAddress();
const listeners = new Set<() => void>();

// One listener tells all others, so that no part of the page is drawn for a new route while another has the old.
addEventListener("hashchange", () => {
  current = routeInAddress();
  for (const listener of listeners) listener();
});

/** Returns a function that stops the listening. */
export function onNavigate(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export function useRoute(): Route {
  const [, redraw] = useState(current);
  useLayoutEffect(() => onNavigate(() => redraw(current)), []);
  return current;
}

export function linkTo(route: Route): string {
  const fragment = new URLSearchParams();
  for (const [name, value] of Object.entries(route)) {
    if (value) fragment.set(name, value);
  }
  return `#${fragment}`;
}

/** A link to the present address, with some of its parts changed. */
export function linkWith(changes: Route): string {
  return linkTo({ ...current, ...changes });
}

export function go(link: string): void {
  location.hash = link;
}

/** Goes to a link without adding a step to the tab's history. */
export function replaceAddress(link: string): void {
  history.replaceState(history.state, "", link === "#" ? location.pathname : link);
  dispatchEvent(new HashChangeEvent("hashchange"));
}

/** A view's filter or choice, "" if unset. It is kept in the address, so that Back, a reload and a link keep it. */
export function useChoice(name: string): [string, (value: string) => void] {
  return [useRoute()[name] ?? "", (value) => replaceAddress(linkWith({ [name]: value }))];
}
