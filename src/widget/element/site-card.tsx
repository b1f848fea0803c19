import type { VNode } from "preact";
import { useId, useLayoutEffect, useMemo, useState } from "preact/hooks";
import type { Call } from "../../client/index.ts";
import { useSetup } from "./context.ts";

/**
 * What the site draws for a call, if anything. It is a child of the element, shown through a slot, so that the page's
 * own style sheets apply to it.
 */
export function useSiteCard(call: Call): VNode | undefined {
  const { cards, host } = useSetup();
  const slot = useId();
  const [holder] = useState(() => Object.assign(document.createElement("div"), { slot }));
  const draw = Object.hasOwn(cards, call.tool) ? cards[call.tool] : undefined;

  const content = useMemo(() => {
    try {
      // A card may sort or change what it gets, and an approval names the input as the session sent it.
      const drawn = draw?.(structuredClone(call));
      if (!drawn || typeof drawn === "string" || drawn instanceof Node) return drawn;
      throw new TypeError("A card must be a DOM node or a string.");
    } catch (error) {
      console.error(`<belay-chat> could not draw the card of ${call.tool}.`, error);
      return undefined;
    }
  }, [call, draw]);

  useLayoutEffect(() => {
    if (!content) return undefined;
    holder.replaceChildren(content);
    host.append(holder);
    return () => holder.remove();
  }, [content, holder, host]);

  return content ? <slot name={slot} class="site-card" /> : undefined;
}
