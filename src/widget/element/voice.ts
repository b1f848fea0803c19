import { sessionApi } from "../../client/api.ts";
import type { ClientOptions } from "../../client/index.ts";
import { newRunId } from "../../client/operations.ts";
import type { VoiceState, VoiceConnection } from "../voice/index.ts";
import { BASE_URL } from "./base-url.ts";

/** A voice conversation in this tab, from the press of the button until its audio has finished playing. */
export class Voice {
  readonly runId: string = newRunId();
  /** Called many times a second, so only the voice bar listens. */
  onState: ((state: VoiceState) => void) | undefined;
  connection: VoiceConnection | undefined;
  #hungUp = false;

  async run(options: ClientOptions, onRefusal: (error: unknown, text?: string) => void): Promise<void> {
    const { VoiceConnection } = (await import(`${BASE_URL}widget-voice.js`)) as typeof import("../voice/index.ts");
    if (this.#hungUp) return;
    const openSocket = async (): Promise<WebSocket> => {
      // A new `Api` has no token yet, so each attempt gets a fresh one.
      const api = sessionApi(options);
      return new WebSocket(api.url(`/live?runId=${this.runId}`).replace(/^http/, "ws"), ["belay", await api.token()]);
    };
    this.connection = new VoiceConnection({ openSocket, onRefusal, onState: (state) => this.onState?.(state) });
    await this.connection.run();
  }

  /** Ends the conversation. Returns false if that could not be sent to the server. */
  hangUp(): boolean {
    this.#hungUp = true;
    return this.connection?.hangUp() ?? true;
  }
}
