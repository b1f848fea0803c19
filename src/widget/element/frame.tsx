import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { fitColours } from "./colours.ts";

interface FrameProps {
  host: HTMLElement;
  hasLauncher: boolean;
  isOpen: boolean;
  /** Differs each time that the element enters a page, since leaving one takes it out of the top layer. */
  connectionKey: unknown;
  children: ComponentChildren;
}

/** What the widget is drawn in. It keeps the page's styles out, and holds a launcher in the browser's top layer. */
export function Frame({ host, hasLauncher, isOpen, connectionKey, children }: FrameProps): VNode {
  const frame = useRef<HTMLDivElement>(null);
  const probe = useRef<HTMLElement>(null);

  useLayoutEffect(() => {
    const [box, sensor] = [frame.current!, probe.current!];
    function adapt(): void {
      const { display, top, bottom, left, right } = getComputedStyle(host);
      // A reset such as `all: unset` takes away the element's own size and place.
      box.classList.toggle("no-height", display === "inline");
      box.classList.toggle("no-bottom", top === "auto" && bottom === "auto");
      box.classList.toggle("no-side", left === "auto" && right === "auto");
      fitColours(box);
    }
    // No event says that a style has changed, but the probe has a transition on each one that matters.
    sensor.addEventListener("transitionend", adapt);
    const observer = new ResizeObserver(adapt);
    observer.observe(sensor);
    return () => (sensor.removeEventListener("transitionend", adapt), observer.disconnect());
  }, [host, hasLauncher]);

  useLayoutEffect(() => {
    const box = frame.current!;
    if (!hasLauncher || !host.isConnected || !box.togglePopover) return undefined;
    // The top layer is stacked in the order of showing.
    const raise = (): unknown => (box.togglePopover(false), box.togglePopover(true));
    // A menu may cover the launcher. A bar that stays until it is answered may not.
    const onToggle = ({ target }: Event): unknown => (target as HTMLElement).popover === "manual" && raise();
    raise();
    const listening = new AbortController();
    document.addEventListener("toggle", onToggle, { capture: true, signal: listening.signal });
    return () => listening.abort();
  }, [host, hasLauncher, isOpen, connectionKey, host.isConnected]);

  return (
    <>
      <i ref={probe} class="probe" />
      <div ref={frame} class="frame" popover={hasLauncher ? "manual" : undefined}>
        {children}
      </div>
    </>
  );
}
