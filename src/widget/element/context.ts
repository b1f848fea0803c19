import { type Context, createContext } from "preact";
import { useContext, useState } from "preact/hooks";
import type { Call, Client } from "../../client/index.ts";
import type { Conversation } from "./conversation.ts";
import type { Texts } from "./texts.ts";

/** Draws the body of a call's card, whenever the call changes. If it returns nothing, the widget draws its own. */
export type Card = (call: Call) => Node | string | null | undefined;

/** What every part of the widget may need. It changes only when the element is reconfigured. */
export interface Setup {
  conversation: Conversation;
  host: HTMLElement;
  texts: Texts;
  /** By tool name. */
  cards: Record<string, Card>;
  suggestions: string[];
  canAttach: boolean;
  /** Origins whose images may load. */
  imageOrigins: string[];
  /** The token has the `approve` scope. */
  canApprove: boolean;
  /**
   * Moves the focus to the text field. A control that is about to disappear calls it, so that the focus is not lost.
   */
  refocus: () => void;
}

export const SetupContext: Context<Setup> = createContext(undefined as unknown as Setup);

export function useSetup(): Setup {
  return useContext(SetupContext);
}

/** A form's request, with the form disabled while it is on its way. */
export function useSubmit(): [sent: boolean, submit: (request: (client: Client) => Promise<unknown>) => void] {
  const { conversation, refocus } = useSetup();
  const [sent, setSent] = useState(false);
  return [
    sent,
    (request) => {
      refocus();
      setSent(true);
      void conversation.attempt(request).then(() => setSent(false));
    },
  ];
}
