import { type ComponentChildren, Fragment, type JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { PACE } from "../limits.ts";
import type { Parent } from "./basics.tsx";

interface Props<T> {
  /** What still waits for a decision. */
  pending: T[];
  empty?: ComponentChildren;
  children(row: T, isGone: boolean): ComponentChildren;
}

/**
 * A list of things to decide, in which no row takes another's place. A new row goes at the end. One that has
 * been settled, here or by a colleague, stays for a while, and for as long as the pointer is over the list.
 */
export function Lingering<T extends { id: string }>({ pending, empty, children }: Props<T>): JSX.Element {
  const rows = useRef(new Map<string, { row: T; goneAt?: number }>()).current;
  for (const seen of rows.values()) seen.goneAt ??= Date.now();
  for (const row of pending) rows.set(row.id, { row });

  const list = useRef<HTMLDivElement>(null);
  const [, redraw] = useState(0);
  useEffect(() => {
    const sweep = (): void => {
      if (list.current?.matches(":hover")) return;
      for (const [id, { goneAt = Number.POSITIVE_INFINITY }] of rows) {
        if (Date.now() - goneAt >= PACE.lingerMs) rows.delete(id);
      }
      redraw((sweeps) => sweeps + 1);
    };
    const timer = setInterval(sweep, PACE.lingerMs / 2);
    return () => clearInterval(timer);
  }, []);

  return (
    <div class="decisions" ref={list}>
      {rows.size === 0 && empty}
      {[...rows].map(([id, { row, goneAt }]) => (
        <Fragment key={id}>{children(row, goneAt !== undefined)}</Fragment>
      ))}
    </div>
  );
}

/** A decision's controls, which its outcome covers once there is one. They keep their room, so nothing below moves. */
export function Decidable({ outcome, children }: Parent & { outcome: ComponentChildren }): JSX.Element {
  const wasOpen = useRef(!outcome).current;
  return (
    <div class="decidable">
      {wasOpen && <div inert={!!outcome}>{children}</div>}
      {outcome && <div class="outcome">{outcome}</div>}
    </div>
  );
}
