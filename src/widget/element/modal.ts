import type { RefObject } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";

/** Where a launcher's panel fills the screen, as in launcher.css. */
export const SMALL: MediaQueryList = matchMedia("(max-width: 480px), (max-height: 480px)");

/** Whether a launcher's panel hides the page. While it does, Tab stays inside it. */
export function useModal(panel: RefObject<HTMLElement | null>, isLaunched: boolean): boolean {
  const [isSmall, setSmall] = useState(SMALL.matches);
  const isModal = isLaunched && isSmall;

  useLayoutEffect(() => {
    const onChange = (): void => setSmall(SMALL.matches);
    SMALL.addEventListener("change", onChange);
    return () => SMALL.removeEventListener("change", onChange);
  }, []);

  useLayoutEffect(() => {
    // On the document, as the focus may still be on the page.
    const onKeyDown = (event: KeyboardEvent): void => wrapTab(panel.current, event);
    if (isModal) document.addEventListener("keydown", onKeyDown, true);
    return () => document.removeEventListener("keydown", onKeyDown, true);
  }, [panel, isModal]);

  return isModal;
}

function wrapTab(panel: HTMLElement | null, event: KeyboardEvent): void {
  if (!panel || event.key !== "Tab") return;
  const controls = [...panel.querySelectorAll<HTMLElement>(":is(button, input, textarea):enabled")].filter((control) =>
    control.checkVisibility(),
  );
  if (event.shiftKey) controls.reverse();
  const [first] = controls;
  if (panel.matches(":focus-within:not(:focus)") && !controls.at(-1)?.matches(":focus")) return;
  first?.focus();
  // Under a modal dialog of the page's own, the panel cannot take the focus, and the key is that dialog's.
  if (first?.matches(":focus")) event.preventDefault();
}
