/** Whether a live process on this machine holds the lock. */
export function isLocked(name: string): Promise<boolean>;

/** Takes the lock and returns its release, or returns null if it is held. */
export function tryLock(name: string): Promise<(() => void) | null>;

/** Waits for the lock, and holds it during `work`. */
export function withLock<T>(name: string, work: () => T | Promise<T>): Promise<T>;
