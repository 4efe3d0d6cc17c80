/** Where the page is. It lives in the fragment, so it can be linked to and the server has one page to serve. */
export interface Route {
  team?: string;
  /** Unset: all threads. */
  thread?: string;
  view?: string;
  /** The job, task, member or file that the view shows. */
  id?: string;
}

export function currentRoute(): Route {
  const fragment = new URLSearchParams(location.hash.slice(1));
  const part = (name: string): string | undefined => fragment.get(name) || undefined;
  return { team: part("team")?.toLowerCase(), thread: part("thread"), view: part("view"), id: part("id") };
}

export function linkTo(route: Route): string {
  const fragment = new URLSearchParams();
  for (const [name, value] of Object.entries(route)) {
    if (value) fragment.set(name, value);
  }
  return `#${fragment}`;
}

export function go(link: string): void {
  location.hash = link;
}
