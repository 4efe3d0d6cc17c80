import { Kumi } from "../../client/index.ts";
import { onChangeElsewhere, readItem, type Store, writeItem } from "./storage.ts";

export interface Session {
  key: string;
  /** With the admin token: the tenant to act as. */
  tenant?: string;
}

const STORES: Store[] = ["sessionStorage", "localStorage"];

/**
 * When any tab last signed out, in localStorage. A tab notes the value as it signs in, so that even one which
 * was asleep at the time finds out that its key must go.
 */
const LAST_SIGN_OUT = "last-sign-out";
const NOTED_SIGN_OUT = "noted-sign-out";

/** Whether a session is all printable ASCII, as every key and tenant is. `fetch` throws on most other headers. */
export function fitsHeader({ key, tenant = "" }: Session): boolean {
  return /^[ -~]+$/.test(key + tenant);
}

export function saveSession(store: Store, session?: Session): void {
  writeItem(store, "key", session?.key);
  writeItem(store, "tenant", session?.tenant);
  writeItem(store, NOTED_SIGN_OUT, session && readItem("localStorage", LAST_SIGN_OUT));
}

export function savedSession(): Session | null {
  for (const store of STORES) {
    const key = readItem(store, "key");
    if (key) return { key, tenant: readItem(store, "tenant") };
  }
  return null;
}

/** Whether the key that this tab holds is from before the last sign-out. */
export function missedSignOut(): boolean {
  const noted = readItem("sessionStorage", NOTED_SIGN_OUT);
  return readItem("sessionStorage", "key") !== undefined && noted !== readItem("localStorage", LAST_SIGN_OUT);
}

export function signOutOtherTabs(): void {
  writeItem("localStorage", LAST_SIGN_OUT, String(Date.now()));
}

/** Returns a function that stops the listening. */
export function onSignOutElsewhere(listener: () => void): () => void {
  return onChangeElsewhere(LAST_SIGN_OUT, listener);
}

/** Forgets every saved key, or `only` this one, so that a link with a bad key does not erase a remembered one. */
export function forgetSession(only?: Session): void {
  for (const store of STORES) {
    if (!only || readItem(store, "key") === only.key) saveSession(store);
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
