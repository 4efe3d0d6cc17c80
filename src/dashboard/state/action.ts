import { useRef, useState } from "preact/hooks";
import { reloadAll } from "./loading.ts";

/** `idempotencyKey` stays the same until the work succeeds, so that trying again after a lost reply acts once. */
export type Work = (idempotencyKey: string) => Promise<unknown>;

export interface Action {
  isBusy: boolean;
  error?: unknown;
  /** Does nothing while an earlier run is going. Afterwards, whatever the outcome, every view reloads its data. */
  run(work: Work): Promise<void>;
}

/** Something that a person asks for, which may take a while and may be refused. */
export function useAction(): Action {
  const [state, setState] = useState<{ isBusy: boolean; error?: unknown }>({ isBusy: false });
  const attempt = useRef({ isRunning: false, key: "" }).current;
  const run = async (work: Work): Promise<void> => {
    if (attempt.isRunning) return;
    attempt.isRunning = true;
    attempt.key ||= randomKey();
    setState({ isBusy: true });
    try {
      await work(attempt.key);
      attempt.key = "";
      setState({ isBusy: false });
    } catch (error) {
      setState({ isBusy: false, error });
    }
    attempt.isRunning = false;
    reloadAll();
  };
  return { ...state, run };
}

/** A new idempotency key. `crypto.randomUUID` is missing on a page that is served by plain HTTP from another machine. */
export function randomKey(): string {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}
