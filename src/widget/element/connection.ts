import { type Client, type ClientOptions, createClient, type View, type Watch } from "../../client/index.ts";

/** One session's client, and its live view. */
export class Connection {
  readonly options: ClientOptions;
  readonly client: Client;
  readonly watch: Watch;
  readonly close: () => void;
  /** The last event that the view has. */
  lastSeq: number | undefined;

  constructor(options: ClientOptions, onChange: (view: View, wasOpen: boolean) => void) {
    this.options = options;
    this.client = createClient(options);
    this.watch = this.client.watch({ onFrame: (frame) => "seq" in frame && (this.lastSeq = frame.seq) });
    let wasOpen = false;
    this.close = this.watch.subscribe(() => {
      const view = this.watch.getSnapshot();
      onChange(view, wasOpen);
      wasOpen = view.connection === "open";
    });
  }
}
