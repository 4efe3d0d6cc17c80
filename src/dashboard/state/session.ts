import { Kumi } from "../../client/index.ts";
import { keep, recall, type Store } from "./storage.ts";

export interface Session {
  key: string;
  /** With the admin token: the tenant to act as. */
  tenant?: string;
}

const STORES: Store[] = ["sessionStorage", "localStorage"];

/** `fetch` throws on a header with any other character, and no key or tenant has one. */
export function fitsHeader({ key, tenant = "" }: Session): boolean {
  return /^[ -~]+$/.test(key + tenant);
}

export function saveSession(store: Store, session?: Session): void {
  keep(store, "key", session?.key);
  keep(store, "tenant", session?.tenant);
}

export function savedSession(): Session | null {
  for (const store of STORES) {
    const key = recall(store, "key");
    if (key) return { key, tenant: recall(store, "tenant") };
  }
  return null;
}

/** Forgets this key, or else every key. A bad link in one tab must not cost the key that was remembered. */
export function forgetSession(only?: Session): void {
  for (const store of STORES) {
    if (!only || recall(store, "key") === only.key) saveSession(store);
  }
}

/** Takes `#key=…` out of the address, and so out of the tab's history and of any link copied from it. */
export function takeLinkedSession(): Session | null {
  // A key may hold a plus sign, which a query string would read as a space.
  const fragment = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B"));
  const key = fragment.get("key");
  if (key === null) return null;
  const session = { key, tenant: fragment.get("tenant") ?? undefined };
  fragment.delete("key");
  fragment.delete("tenant");
  history.replaceState(null, "", fragment.size > 0 ? `#${fragment}` : location.pathname);
  if (!key || !fitsHeader(session)) return null;
  saveSession("sessionStorage", session);
  return session;
}

export function connect(session: Session, onRefused?: () => void): Kumi {
  return new Kumi({
    ...session,
    url: location.origin,
    async fetch(url, init) {
      const response = await fetch(url, init);
      if (response.status === 401) onRefused?.();
      return response;
    },
  });
}
