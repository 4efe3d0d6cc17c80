export type Store = "sessionStorage" | "localStorage";

// A browser that blocks site data throws on any use of storage. The page then works, and forgets on reload.

export function recall(store: Store, name: string): string | undefined {
  try {
    return window[store].getItem(`kumi.${name}`) ?? undefined;
  } catch {
    return undefined;
  }
}

/** Without a value, forgets it. */
export function keep(store: Store, name: string, value?: string): void {
  try {
    if (value === undefined) window[store].removeItem(`kumi.${name}`);
    else window[store].setItem(`kumi.${name}`, value);
  } catch {
    // See above.
  }
}
