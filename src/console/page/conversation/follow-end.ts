import type { RefObject } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

/** A reader who is this near the end, in pixels, is kept there as the transcript grows. */
const NEAR_END = 60;

/**
 * Keeps a transcript at its end until the reader scrolls up, and in its place when earlier turns arrive above.
 * Returns the handler of the box's scroll event.
 */
export function useFollowEnd(
  box: RefObject<HTMLElement | null>,
  content: RefObject<HTMLElement | null>,
  firstId: string | undefined,
): () => void {
  const last = useRef({ isFollowing: true, top: 0, height: 0 }).current;

  function scrollTo(top: number): void {
    box.current!.scrollTop = last.isFollowing ? box.current!.scrollHeight : top;
    [last.top, last.height] = [box.current!.scrollTop, box.current!.scrollHeight];
  }

  function onScroll(): void {
    const { scrollHeight, clientHeight, scrollTop } = box.current!;
    // The event can come after the content has grown, so being far from the end does not mean that the reader moved.
    if (scrollHeight - clientHeight - scrollTop < NEAR_END) last.isFollowing = true;
    else if (scrollTop < last.top) last.isFollowing = false;
    last.top = scrollTop;
  }

  useLayoutEffect(() => {
    onScroll();
    scrollTo(last.top + box.current!.scrollHeight - last.height);
  }, [firstId]);

  useLayoutEffect(() => {
    const observer = new ResizeObserver(() => {
      onScroll();
      scrollTo(last.top);
    });
    for (const element of [box.current!, content.current!]) observer.observe(element);
    return () => observer.disconnect();
  }, []);

  return onScroll;
}
