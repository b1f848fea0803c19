import { CONNECT_PATH } from "../protocol/login-question.ts";
import type { Api } from "./api.ts";
import { BelayError } from "./errors.ts";

interface Popup {
  closed: boolean;
  close: () => void;
  postMessage: (message: unknown, origin: string) => void;
}

type Listener = (event: { source: unknown; origin: string; data?: { browser?: unknown } }) => void;

/** As much of a browser's window as this needs. The client also runs where there is none. */
interface Page {
  origin: string;
  open?: (url: string, target: string, features: string) => Popup | null;
  addEventListener: (type: "message", listener: Listener) => void;
  removeEventListener: (type: "message", listener: Listener) => void;
}

const page = globalThis as unknown as Page;

/** The window is opened before anything is awaited, since browsers allow that only just after a click. */
export async function logIn(api: Api, callId: string): Promise<void> {
  const link = new URL(api.url(`${CONNECT_PATH}?origin=${encodeURIComponent(page.origin)}`));
  const popup = page.open?.(link.href, "_blank", "popup,width=520,height=720");
  if (!popup) throw new BelayError(0, "invalid_request", "The login needs a window. Call logIn from a click.");
  const browser = await messageFrom(popup, link.origin);
  if (browser === undefined) return;
  try {
    popup.postMessage(await api.json("POST", "/logins", { body: { callId, browser } }), link.origin);
  } catch (error) {
    popup.close();
    throw error;
  }
}

/** What the connect page says of its browser, or nothing if its window is closed first. */
function messageFrom(popup: Popup, origin: string): Promise<unknown> {
  return new Promise((resolve) => {
    const end = (browser?: unknown): void => {
      clearInterval(timer);
      page.removeEventListener("message", listener);
      resolve(browser);
    };
    const listener: Listener = (event) => {
      if (event.source === popup && event.origin === origin) end(event.data?.browser);
    };
    // No event tells of a window that has closed.
    const timer = setInterval(() => popup.closed && end(), 500);
    page.addEventListener("message", listener);
  });
}
