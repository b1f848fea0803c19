// Tells a user's other chats, in every tab, of a deleted conversation. Nothing else would, if its session was only forgotten.
const channel = new BroadcastChannel("belay-deletions");

interface Deletion {
  user: string;
  sessionId: string;
}

export function announceDeletion(deletion: Deletion): void {
  // oxlint-disable-next-line unicorn/require-post-message-target-origin -- A channel takes no origin.
  channel.postMessage(deletion);
  // A channel is not sent its own messages.
  channel.dispatchEvent(new MessageEvent("message", { data: deletion }));
}

export function onDeletion(user: string, listener: (sessionId: string) => void, signal: AbortSignal): void {
  const onMessage = ({ data }: MessageEvent<Deletion>): unknown => data.user === user && listener(data.sessionId);
  channel.addEventListener("message", onMessage, { signal });
}
