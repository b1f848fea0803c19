// One run's frames, boiled down to what chat protocols can say. Their streams end when the run waits for the client.
import { readAnswer } from "../../access/endpoints.ts";
import type { Frame } from "../../protocol/frames.ts";
import type { AgentResult, Call, Round, SessionInfo } from "../../protocol/shapes.ts";
import type { SessionRequest } from "../session-request.ts";
import { isOpen } from "../../protocol/calls.ts";
import { blockers, flatten } from "./turn.ts";

export type Kind = "reasoning" | "text";

/** A stream's last beat is `paused`, `ended` or `lost`. */
export type Beat =
  | { type: "round" | "retracted"; round: number }
  /** `offset` is the place in all the round's text of that kind. */
  | { type: "wrote"; round: number; kind: Kind; offset: number; text: string }
  | ({ type: "replied"; round: number } & Pick<Round, "sources" | "files">)
  /** `moved` is false when only its progress, or the like, is new. */
  | { type: "call"; round: number; call: Call; moved: boolean }
  | { type: "paused"; calls: Call[] }
  | { type: "ended"; result: AgentResult }
  | { type: "lost"; message: string };

export interface Dialect {
  opening: object[];
  say: (beat: Beat) => object[];
  /** Whether the client can answer this call, once the stream has ended. */
  asks: (call: Call) => unknown;
  headers?: Record<string, string>;
  /** The data of the last event. */
  farewell?: string;
}

const LOST: Beat = { type: "lost", message: "The stream ended before the run did. Resume it to see the rest." };
const KINDS = ["reasoning", "text"] as const;

/** `now` spares the client the states that the run's calls have already left. */
export async function follow(
  visit: SessionRequest,
  runId: string,
  dialect: Dialect,
  now?: SessionInfo,
): Promise<Response> {
  const response = await visit.callSession("events", { grant: visit.grant, runId });
  if (!response.ok) await readAnswer(response);
  const source = (response.body as ReadableStream<Uint8Array>).getReader();
  const story = new Story(now);
  const [decoder, encoder] = [new TextDecoder(), new TextEncoder()];
  const events = (chunks: object[]): string => chunks.map((chunk) => `data: ${JSON.stringify(chunk)}\n\n`).join("");
  let rest = "";
  let left = false;

  async function nextBeats(): Promise<Beat[]> {
    const { value } = await source.read();
    if (!value) return [LOST];
    const lines = decoder.decode(value, { stream: true }).split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    const beats = lines.flatMap((line) => (line.startsWith("data:") ? story.read(JSON.parse(line.slice(5))) : []));
    if (!beats.length || beats.some(isLast) || !blockers(story.calls, dialect.asks).length) return beats;
    // The frames may be a replay, or only part of a commit.
    const run = await visit.ask("getRun", { runId });
    const calls = story.hasTold(run.calls) ? blockers(run.calls, dialect.asks) : [];
    return calls.length && !run.result ? [...beats, { type: "paused", calls }] : beats;
  }

  const body = new ReadableStream<Uint8Array>({
    start: (controller) => controller.enqueue(encoder.encode(events(dialect.opening))),
    async pull(controller) {
      const beats = await nextBeats().catch(() => [LOST]);
      if (left) return;
      // With nothing to say, this passes the heartbeat on.
      controller.enqueue(encoder.encode(events(beats.flatMap(dialect.say)) || ":\n\n"));
      if (!beats.some(isLast)) return;
      if (dialect.farewell) controller.enqueue(encoder.encode(`data: ${dialect.farewell}\n\n`));
      controller.close();
      await source.cancel().catch(() => {});
    },
    cancel() {
      left = true;
      return source.cancel().catch(() => {});
    },
  });
  return new Response(body, { headers: { ...Object.fromEntries(response.headers), ...dialect.headers } });
}

function isLast({ type }: Beat): boolean {
  return type === "paused" || type === "ended" || type === "lost";
}

/** What has been told of a run so far. */
class Story {
  readonly #now?: SessionInfo;
  /** Sub-agents' calls too. */
  readonly #told = new Map<string, Call>();
  readonly #own = new Map<string, Call>();
  #round = 0;
  /** The reply in progress. */
  #draft?: Record<Kind, string>;

  constructor(now?: SessionInfo) {
    this.#now = now;
  }

  get calls(): Call[] {
    return [...this.#own.values()];
  }

  hasTold(calls: Call[]): boolean {
    return flatten(calls).every(({ id, status }) => this.#told.get(id)?.status === status);
  }

  read(frame: Frame): Beat[] {
    switch (frame.type) {
      case "round.started":
        this.#round = frame.round;
        this.#draft = { reasoning: "", text: "" };
        return [{ type: "round", round: frame.round }];
      case "round.retracted":
        return this.#amend({});
      case "delta":
        return frame.kind === "tool_input" ? [] : this.#write(frame.kind, frame.text);
      case "round.replied": {
        const beats = this.#amend(frame);
        this.#draft = undefined;
        return [...beats, { type: "replied", round: frame.round, sources: frame.sources, files: frame.files }];
      }
      case "call.updated":
      case "call.settled": {
        const current = frame.seq <= (this.#now?.seq ?? 0) ? this.#now?.run?.calls : undefined;
        const call = current?.find(({ id }) => id === frame.call.id) ?? frame.call;
        this.#own.set(call.id, call);
        return flatten([call]).map((each) => this.#tell(each, frame.round));
      }
      case "call.progress": {
        const call = this.#told.get(frame.callId);
        return call ? [this.#tell({ ...call, progress: frame.progress })] : [];
      }
      case "run.ended": {
        // A stopped sub-agent reports on its calls only after the run has ended.
        const unreported = [...this.#told.values()].filter(isOpen);
        const cut = unreported.map((call) => this.#tell({ ...call, status: "cancelled" }));
        return [...this.#amend(frame.result.partialMessage ?? {}), ...cut, { type: "ended", result: frame.result }];
      }
      case "reset":
        return [{ type: "lost", message: "The session was erased." }];
      default:
        return [];
    }
  }

  #tell(call: Call, round: number = this.#round): Beat {
    const before = this.#told.get(call.id);
    this.#told.set(call.id, call);
    const moved = before?.status !== call.status || before.settlement?.state !== call.settlement?.state;
    return { type: "call", round, call, moved };
  }

  #write(kind: Kind, text: string): Beat[] {
    if (!text || !this.#draft) return [];
    const offset = this.#draft[kind].length;
    this.#draft[kind] += text;
    return [{ type: "wrote", round: this.#round, kind, offset, text }];
  }

  /** Makes the reply in progress read as it is stored. Deltas are not, so a replay has none. */
  #amend(whole: Partial<Record<Kind, string>>): Beat[] {
    const draft = this.#draft;
    if (!draft) return [];
    if (KINDS.every((kind) => (whole[kind] ?? "").startsWith(draft[kind]))) {
      return KINDS.flatMap((kind) => this.#write(kind, (whole[kind] ?? "").slice(draft[kind].length)));
    }
    this.#draft = { reasoning: "", text: "" };
    return [{ type: "retracted", round: this.#round }, ...this.#amend(whole)];
  }
}
