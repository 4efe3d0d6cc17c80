export type Store = "sessionStorage" | "localStorage";

const PREFIX = "kumi.";

/** Storage throws when it is full, or when the browser blocks site data. The page then works, and forgets on reload. */
function withStore<T>(store: Store, use: (storage: Storage) => T): T | undefined {
  try {
    return use(window[store]);
  } catch {
    return undefined;
  }
}

export function readItem(store: Store, name: string): string | undefined {
  return withStore(store, (storage) => storage.getItem(PREFIX + name)) ?? undefined;
}

/** Without a value, removes the item. */
export function writeItem(store: Store, name: string, value?: string): void {
  withStore(store, (storage) =>
    value === undefined ? storage.removeItem(PREFIX + name) : storage.setItem(PREFIX + name, value),
  );
}

/** Removes every item whose name starts with `start`. */
export function removeItems(store: Store, start: string): void {
  withStore(store, (storage) => {
    for (const key of Object.keys(storage)) if (key.startsWith(PREFIX + start)) storage.removeItem(key);
  });
}

/** Calls `listener` when another tab changes this value of localStorage. Returns a function that stops that. */
export function onChangeElsewhere(name: string, listener: () => void): () => void {
  const onStorage = ({ key }: StorageEvent): void => {
    if (key === PREFIX + name) listener();
  };
  addEventListener("storage", onStorage);
  return () => removeEventListener("storage", onStorage);
}
