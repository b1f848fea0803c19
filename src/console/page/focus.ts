/**
 * Controls come and go as calls and runs change. When the one that has the focus is removed, the focus moves to its
 * nearest ancestor with `tabindex="-1"`, so that a keyboard does not start again from the top of the page.
 */
export function keepFocusNearby(): void {
  let path: HTMLElement[] = [];
  addEventListener("focusin", (event) => {
    path = event.composedPath().filter((target) => target instanceof HTMLElement);
  });
  new MutationObserver(() => {
    if (!path[0] || path[0].isConnected || document.activeElement !== document.body) return;
    path.find((element) => element.isConnected && element.matches('[tabindex="-1"]'))?.focus({ preventScroll: true });
  }).observe(document.body, { childList: true, subtree: true });
}
