// The script that defines `<belay-timeline>`: the console's timeline, for a page of the app's own.
import { render } from "preact";
import type { Client, RunView } from "../../client/index.ts";
import { Timeline } from "./timeline.tsx";

/** The timeline's style sheet, put here by the build. */
declare const STYLES: string;

class TimelineElement extends HTMLElement {
  readonly #root = this.attachShadow({ mode: "open" });
  #shown?: { client: Client; run: RunView };

  constructor() {
    super();
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(STYLES);
    this.#root.adoptedStyleSheets = [sheet];
  }

  /** Shows a run from the client's `watch`, or nothing. Call it again whenever the run changes. */
  show(client?: Client, run?: RunView): void {
    this.#shown = client && run && { client, run };
    this.#draw();
  }

  connectedCallback(): void {
    this.#draw();
  }

  disconnectedCallback(): void {
    this.#draw();
  }

  #draw(): void {
    const shown = this.isConnected ? this.#shown : undefined;
    render(shown && <Timeline key={`${shown.client.sessionId}/${shown.run.id}`} {...shown} />, this.#root);
  }
}

if (!customElements.get("belay-timeline")) customElements.define("belay-timeline", TimelineElement);
