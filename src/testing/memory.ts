import { KEY_GRANT } from "../access/grant.ts";
import type { Answer, OperationName } from "../protocol/operations.ts";
import type { Frame } from "../protocol/frames.ts";
import { MemoryProcess, type Pending, type ProcessSetup } from "./process.ts";

export const SESSION_ID = "test-session";

interface Setup extends Omit<ProcessSetup, "crash"> {
  id: string;
  onFrame: (frame: Frame) => void;
}

/** A session in memory, through any number of restarts, with one reader that follows it. */
export class MemorySession {
  readonly #setup: Setup & ProcessSetup;
  readonly #lost: MemoryProcess[] = [];
  #process: MemoryProcess;
  /** The process in which the reader is connected, and the seq that it has read up to. */
  readonly #reader: { process?: MemoryProcess; cursor: number } = { cursor: 0 };
  #crash?: { error: unknown };

  constructor(setup: Setup) {
    this.#setup = { ...setup, crash: (error) => (this.#crash ??= { error }) };
    this.#process = new MemoryProcess(this.#setup);
  }

  get pending(): Pending[] {
    return [...this.#connected().pending];
  }

  get isSettled(): boolean {
    return this.#connected().isSettled;
  }

  async call<Name extends OperationName>(name: Name, args: unknown): Promise<Answer<Name>> {
    return this.#connected().call(this.#setup.id, name, args);
  }

  wake(): void {
    this.#connected().wake();
  }

  /** Loses the process at this instant, even in the middle of a step. The session sleeps until it is next used. */
  restart(): void {
    this.#reader.process = undefined;
    this.#lost.push(this.#process);
    this.#process = new MemoryProcess(this.#setup, this.#process.lose());
  }

  /** Stops what still runs, and lets no timer ring again. */
  close(): void {
    this.#reader.process = undefined;
    this.#process.lose();
    for (const process of [...this.#lost, this.#process]) process.abortAll();
  }

  /** The current process, with the reader connected to it. Throws if the runtime has crashed. */
  #connected(): MemoryProcess {
    if (this.#crash) throw this.#crash.error;
    const [process, reader] = [this.#process, this.#reader];
    if (reader.process === process) return process;
    reader.process = process;
    const send = (json: string, seq?: number): void => {
      if (reader.process !== process) return;
      reader.cursor = seq ?? reader.cursor;
      this.#setup.onFrame(JSON.parse(json) as Frame);
    };
    const { readers } = process.object(this.#setup.id);
    readers.add({ send, unsent: () => 0, close: () => {} }, { grant: KEY_GRANT }).resume(reader.cursor);
    return process;
  }
}
