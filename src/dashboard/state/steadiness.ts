import type { RefObject } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { PACE } from "../limits.ts";

/**
 * A press is meant for what the person saw a moment earlier. The page changes by itself, so a button that has
 * just appeared, moved or changed its words may not be what they aimed at, and must ignore the press.
 */

interface Watched {
  box: DOMRect;
  words: string | null;
  unsettle(): void;
}

const watched = new Map<HTMLElement, Watched>();

/**
 * Unsettles each button whose words have changed, or that has moved by more than half its height. After a smaller
 * move, a pointer that aimed at its middle is still over it.
 */
function noteChanges(): void {
  for (const [button, seen] of watched) {
    const box = button.getBoundingClientRect();
    const hasMoved = Math.hypot(box.x - seen.box.x, box.y - seen.box.y) > box.height / 2;
    if (!hasMoved && button.textContent === seen.words) continue;
    Object.assign(seen, { box, words: button.textContent });
    seen.unsettle();
  }
}

/** Takes each button's place as it is now, because a move that the person caused is no surprise to them. */
function acceptPlaces(): void {
  for (const [button, seen] of watched) seen.box = button.getBoundingClientRect();
}

// The microtask lets other observers, such as one that scrolls to new text, act first.
new MutationObserver(() => queueMicrotask(noteChanges)).observe(document.body, {
  subtree: true,
  childList: true,
  characterData: true,
});
for (const type of ["scroll", "resize", "input"]) addEventListener(type, acceptPlaces, { capture: true });

export interface Steadiness {
  ref: RefObject<HTMLButtonElement | null>;
  /** Read at the moment of a press, which may come before the button is drawn again. */
  isSteady(): boolean;
  unsettle(): void;
}

export function useSteadiness(): Steadiness {
  const ref = useRef<HTMLButtonElement>(null);
  const state = useRef<{ isSteady: boolean; timer?: ReturnType<typeof setTimeout> }>({
    isSteady: false,
  }).current;
  const [, redraw] = useState(false);
  const become = (isSteady: boolean): void => {
    state.isSteady = isSteady;
    redraw(isSteady);
  };
  const unsettle = (): void => {
    become(false);
    clearTimeout(state.timer);
    state.timer = setTimeout(become, PACE.steadyMs, true);
  };
  useLayoutEffect(() => {
    const button = ref.current;
    if (!button) return;
    watched.set(button, { box: button.getBoundingClientRect(), words: button.textContent, unsettle });
    unsettle();
    return () => void watched.delete(button);
  }, []);
  return { ref, isSteady: () => state.isSteady, unsettle };
}
