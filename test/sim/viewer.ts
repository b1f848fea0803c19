import { KEY_GRANT } from "../../src/access/grant.ts";
import { fold, type ViewItem } from "../../src/client/items.ts";
import type { Frame } from "../../src/protocol/frames.ts";
import { must } from "./must.ts";
import type { World } from "./world.ts";

/** A client that watches the session, loses its connection anywhere, and comes back with its cursor. */
export class Viewer {
  #items: ViewItem[] = [];
  readonly #world: World;
  #cursor = 0;
  #connection?: object;

  constructor(world: World) {
    this.#world = world;
  }

  get runs() {
    return this.#items.flatMap(({ run }) => run ?? []);
  }

  get isConnected() {
    return this.#connection !== undefined;
  }

  /** A slow connection takes nothing for a moment, so the session moves on while it is catching up. */
  connect({ slow = false } = {}) {
    const world = this.#world;
    const { root } = world;
    const connection = (this.#connection = {});
    const isCurrent = () => this.#connection === connection;
    const close = () => isCurrent() && this.disconnect();
    const clearsAt = slow ? world.now + 1 : 0;
    let sent = 0;
    const send = (json: string) => {
      sent++;
      if (isCurrent()) root.output(() => isCurrent() && this.#take(json));
    };
    const unsent = () => (sent && world.now < clearsAt ? 2 ** 21 : 0);
    return root.turn(`a reader connects after ${this.#cursor}`, (runtime) => {
      root.crashListeners.add(close);
      runtime.wake();
      runtime.readers.add({ send, unsent, close }, { grant: KEY_GRANT }).resume(this.#cursor);
      if (!slow) root.output(() => this.#checkReply());
    });
  }

  disconnect() {
    this.#connection = undefined;
  }

  #take(json: string) {
    const frame = JSON.parse(json) as Frame;
    if (frame.type === "reset") this.#cursor = 0;
    if ("seq" in frame) {
      must(frame.seq > this.#cursor, "A reader gets no event twice");
      this.#world.root.monitor.checkCopy("A reader that reconnects", frame.seq, json);
      this.#cursor = frame.seq;
    }
    this.#items = fold(this.#items, frame, false);
  }

  #checkReply() {
    const { active } = this.#world.root.monitor;
    if (!active?.shown) return;
    const text = this.runs.find(({ id }) => id === active.id)?.rounds.at(-1)?.text;
    must(text === active.shown, `A reader that comes in mid-reply has "${active.shown}", and not "${text}"`);
    this.#world.reached("reconnected in a reply");
  }
}
