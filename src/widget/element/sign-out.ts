import { forgetGuest } from "./guest.ts";
import { forgetAllButStops, STOP } from "./outgoing.ts";
import { forgetUnsaved, storeFor } from "./store.ts";

const channel = new BroadcastChannel("belay-sign-out");
// The tab that signs out cannot erase what another holds in memory.
channel.addEventListener("message", ({ data }) => forgetUnsaved(data as string, STOP));

/** Erases what the browser keeps for the Worker at this address, and tells every chat of this site, in every tab. */
export function signOutEverywhere(url: string): void {
  forgetAllButStops(storeFor(url));
  forgetGuest(url);
  // oxlint-disable-next-line unicorn/require-post-message-target-origin -- A channel takes no origin.
  channel.postMessage(url);
  // A channel is not sent its own messages.
  channel.dispatchEvent(new MessageEvent("message", { data: url }));
}

export function onSignOut(listener: (url: string) => void, signal: AbortSignal): void {
  channel.addEventListener("message", ({ data }) => listener(data as string), { signal });
}
