import { useRef } from "preact/hooks";

/** Two presses this close together are one double press. */
const DOUBLE_PRESS_MS = 500;

interface Guard {
  /** A capturing listener for clicks. */
  onClick: (event: MouseEvent) => void;
  /** Notes a press of Stop or Esc, and tells whether it is the second half of a double press. */
  isSecondStop: (event: Event) => boolean;
}

/** After one press, the same spot may hold the next message's Stop or Remove. A double press must not reach that too. */
export function useDoublePressGuard(): Guard {
  const last = useRef({ stop: -Infinity, tap: undefined as MouseEvent | undefined }).current;

  function isSecondStop({ timeStamp }: Event): boolean {
    if (timeStamp - last.stop < DOUBLE_PRESS_MS) return true;
    last.stop = timeStamp;
    return false;
  }

  /** Not every browser counts taps as it counts clicks. */
  function isSecondTap(event: MouseEvent): boolean {
    const { tap } = last;
    last.tap = (event as PointerEvent).pointerType === "touch" ? event : undefined;
    if (!tap || event.timeStamp - tap.timeStamp >= DOUBLE_PRESS_MS) return false;
    return Math.hypot(event.x - tap.x, event.y - tap.y) < 16;
  }

  function onClick(event: MouseEvent): void {
    const button = (event.target as Element).closest("button:not([aria-expanded], .versions *)");
    if (!button || !(isSecondTap(event) || event.detail > 1 || (button.matches(".stop") && isSecondStop(event))))
      return;
    event.preventDefault();
    event.stopPropagation();
  }

  return { onClick, isSecondStop };
}
