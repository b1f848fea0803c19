import { convertBase64ToUint8Array } from "@ai-sdk/provider-utils";
import type { ClientEvent } from "./provider-socket.ts";
import { BYTES_PER_MS } from "../protocol/live.ts";
import type { ClientChannel } from "./client-channel.ts";

interface Speech {
  number: number;
  itemId: string;
  bytes: number;
}

/** Audio comes faster than it plays, so only the client knows how much of it was heard. */
export class Playback {
  /** An estimate of when the client runs out of audio. */
  endsAt = 0;
  readonly #client: ClientChannel;
  /** The speeches sent since the last halt. The client may be playing any of them. */
  #sent: Speech[] = [];
  #halted: Speech[] = [];

  constructor(client: ClientChannel) {
    this.#client = client;
  }

  play(itemId: string, base64: string): void {
    let speech = this.#sent.at(-1);
    if (speech?.itemId !== itemId) {
      speech = { number: ++this.#client.speechCount, itemId, bytes: 0 };
      this.#sent.push(speech);
      this.#client.send({ type: "live.speech", speech: speech.number });
    }
    const audio = convertBase64ToUint8Array(base64);
    speech.bytes += audio.byteLength;
    this.endsAt = Math.max(this.endsAt, Date.now()) + audio.byteLength / BYTES_PER_MS;
    this.#client.send(audio);
  }

  halt(): void {
    this.endsAt = 0;
    const newest = this.#sent.at(-1);
    if (!newest) return;
    this.#halted = this.#sent.splice(0);
    this.#client.send({ type: "live.halt", speech: newest.number });
  }

  /** Returns the events that cut the provider's copy to what was played: `ms` of this speech, and none of later ones. */
  played(speech: number, ms: number): ClientEvent[] {
    const from = this.#halted.findIndex(({ number }) => number === speech);
    if (from < 0) return [];
    const unheard = this.#halted.splice(0).slice(from);
    return unheard.flatMap(({ number, itemId, bytes }) => {
      const audioEndMs = number === speech ? Math.floor(ms) : 0;
      // Cutting at or past the end is an error.
      if (audioEndMs >= Math.floor(bytes / BYTES_PER_MS)) return [];
      return { type: "conversation-item-truncate", itemId, contentIndex: 0, audioEndMs };
    });
  }
}
