import type { ComponentChildren, JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Paging } from "../state/loading.ts";
import { Loaded } from "./loaded.tsx";

/** A box that is scrolled this close to its end, in pixels, follows what is added. */
const NEAR_END = 40;

export function isScrolledToEnd({ scrollHeight, scrollTop, clientHeight }: HTMLElement): boolean {
  return scrollHeight - scrollTop - clientHeight < NEAR_END;
}

interface Props<T> {
  label: string;
  /** Newest first. */
  from: Paging<T>;
  empty: ComponentChildren;
  /** Each time that this number changes, the box goes to its end. */
  jumps?: number;
  /** Gets the rows oldest first. */
  children(rows: T[]): ComponentChildren;
}

/**
 * Messages in a box that scrolls, with the newest at the bottom. It follows new ones while the reader is at the
 * end. Once they scroll up, its rows stay as they are, so that nothing moves while it is read.
 */
export function History<T>(props: Props<T>): JSX.Element {
  return <Loaded from={props.from}>{(rows) => <Scroller {...props} rows={rows} />}</Loaded>;
}

function Scroller<T>({ label, from, empty, jumps, rows, children }: Props<T> & { rows: T[] }): JSX.Element {
  const frame = useRef<HTMLDivElement>(null);
  const [isFollowing, setFollowing] = useState(true);
  useLayoutEffect(() => setFollowing(true), [jumps]);
  const shown = useRef(rows);
  if (isFollowing) shown.current = rows;

  const scrolledTo = useRef(0);
  const toEnd = (box: HTMLElement): void => {
    box.scrollTop = box.scrollHeight;
    scrolledTo.current = box.scrollTop;
  };
  useLayoutEffect(() => {
    const box = frame.current;
    if (!box || !isFollowing) return;
    // Scrolls to the end, unless the reader has just scrolled up or is pointing at a request to decide it.
    const follow = (): void => {
      const hasLeft = box.scrollTop < scrolledTo.current && !isScrolledToEnd(box);
      if (!hasLeft && !box.querySelector(".request.pending:hover")) toEnd(box);
    };
    toEnd(box);
    const [changes, resizes] = [new MutationObserver(follow), new ResizeObserver(follow)];
    changes.observe(box, { subtree: true, childList: true, characterData: true });
    resizes.observe(box);
    return () => {
      changes.disconnect();
      resizes.disconnect();
    };
  }, [isFollowing]);

  const onScroll = ({ currentTarget: box }: { currentTarget: HTMLElement }): void => {
    if (isScrolledToEnd(box)) {
      scrolledTo.current = box.scrollTop;
      setFollowing(true);
    } else if (box.scrollTop < scrolledTo.current) setFollowing(false);
  };
  // Unfolding a text stops the following, which would scroll past its start.
  const onClickCapture = ({ target }: MouseEvent): void => {
    if (target instanceof Element && target.closest("summary, button.plain")) setFollowing(false);
  };

  return (
    <div class="history">
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
      <div ref={frame} role="log" aria-label={label} tabIndex={0} {...{ onScroll, onClickCapture }}>
        {from.next && (
          <button type="button" class="turn" onClick={from.next}>
            Earlier
          </button>
        )}
        {shown.current.length === 0 ? empty : children(shown.current.toReversed())}
        {from.previous && (
          <button type="button" class="turn" onClick={from.previous}>
            Later
          </button>
        )}
      </div>
      {!isFollowing && !from.previous && (
        <button type="button" class="jump" onClick={() => setFollowing(true)}>
          Jump to the latest
        </button>
      )}
    </div>
  );
}
