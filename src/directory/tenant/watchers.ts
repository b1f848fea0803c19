// The sockets of live lists. They are told only that the list has changed, and read it as any client does.
import { CLOSE } from "../../protocol/frames.ts";

/** With no `owner`, the socket is for the whole tenant's list. */
export interface Watcher {
  owner?: string;
  expiresAt?: number;
}

const STAFF = "staff";
const CHANGED = JSON.stringify({ type: "changed" });
/** The most sockets for one owner, and for all staff together. A new one pushes the oldest out. */
const MAX_SOCKETS = 100;
/** Changes within this time are told once. */
const BATCH_MS = 100;

export class Watchers {
  readonly #ctx: DurableObjectState;
  readonly #due = new Set<WebSocket>();

  constructor(ctx: DurableObjectState) {
    this.#ctx = ctx;
  }

  /** Returns the client's end. The socket stays open while the object hibernates. */
  accept(watcher: Watcher): WebSocket {
    const others = this.#socketsOf(watcher.owner).toSorted((a, b) => attachmentOf(b).since - attachmentOf(a).since);
    for (const old of others.slice(MAX_SOCKETS - 1)) old.close(CLOSE.dropped, "The list has too many readers.");
    const { 0: client, 1: server } = new WebSocketPair();
    this.#ctx.setWebSocketAutoResponse(new WebSocketRequestResponsePair("ping", "pong"));
    this.#ctx.acceptWebSocket(server, [tagOf(watcher.owner)]);
    server.serializeAttachment({ ...watcher, since: Date.now() });
    return client;
  }

  listChanged(owner: string | undefined): void {
    const sockets = [...this.#socketsOf(undefined), ...(owner === undefined ? [] : this.#socketsOf(owner))];
    if (sockets.length && !this.#due.size) setTimeout(() => this.#tell(), BATCH_MS);
    for (const socket of sockets) this.#due.add(socket);
  }

  /** The owner's tokens no longer work. */
  ownerErased(owner: string): void {
    for (const socket of this.#socketsOf(owner)) socket.close(CLOSE.expired, "The token no longer works.");
  }

  #tell(): void {
    for (const socket of this.#due) {
      if (socket.readyState !== WebSocket.OPEN) continue;
      if ((attachmentOf(socket).expiresAt ?? Infinity) <= Date.now())
        socket.close(CLOSE.expired, "The token has expired.");
      else if (!socket.bufferedAmount) socket.send(CHANGED);
    }
    this.#due.clear();
  }

  #socketsOf(owner: string | undefined): WebSocket[] {
    const tagged = this.#ctx.getWebSockets(tagOf(owner));
    return tagged.filter((socket) => socket.readyState === WebSocket.OPEN && attachmentOf(socket).owner === owner);
  }
}

/** A tag is shorter than an id may be, so two owners can share one. */
function tagOf(owner: string | undefined): string {
  return owner === undefined ? STAFF : `/${encodeURIComponent(owner).slice(-200)}`;
}

function attachmentOf(socket: WebSocket): Watcher & { since: number } {
  return socket.deserializeAttachment() as Watcher & { since: number };
}
