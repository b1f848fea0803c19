// Whether a launcher is open outlasts the page. Where it fills the screen it has an entry in the history, so that Back
// closes it. Elsewhere the tab remembers.
import { SMALL } from "./modal.ts";

const KEY = "belayChatOpen";

const hasEntry = (): boolean => (history.state as Record<string, unknown> | null)?.[KEY] === true;

/** Going back takes a moment, and doing it twice would leave the page. */
let isGoingBack = false;

export function wasOpen(): boolean {
  try {
    return SMALL.matches ? hasEntry() : KEY in sessionStorage;
  } catch {
    return false;
  }
}

export function saveOpen(isOpen: boolean): void {
  if (!isGoingBack && !isOpen && hasEntry()) {
    isGoingBack = true;
    history.back();
  }
  try {
    // The page's router finds its own state in the entry.
    if (isOpen && SMALL.matches && !hasEntry()) history.pushState({ ...history.state, [KEY]: true }, "");
    if (isOpen) sessionStorage.setItem(KEY, "");
    else sessionStorage.removeItem(KEY);
  } catch {
    // Where storage is blocked, each page starts with the launcher closed.
  }
}

/** Keeps the element's `open` attribute in step with Back, Forward and a page that the browser has kept. */
export function followHistory(host: HTMLElement, toggle: (open: boolean) => void, signal: AbortSignal): void {
  function onMove(event: Event): void {
    const wasOwn = isGoingBack;
    const isOpen = host.hasAttribute("open");
    isGoingBack = false;
    if (!host.hasAttribute("launcher")) return;
    if (wasOwn) saveOpen(isOpen);
    else if ((SMALL.matches || event.type === "pageshow") && wasOpen() !== isOpen) toggle(!isOpen);
  }
  addEventListener("popstate", onMove, { signal });
  addEventListener("pageshow", (event) => event.persisted && onMove(event), { signal });
}
