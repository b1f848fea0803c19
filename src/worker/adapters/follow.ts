// Streams one run to a chat client. The stream ends when the run does, or when the run waits for that client.
import { blockingCalls } from "../../protocol/calls.ts";
import { createParser } from "eventsource-parser";
import { readAnswer } from "../../access/endpoints.ts";
import { seqComment } from "../../protocol/chat-seq.ts";
import type { Frame } from "../../protocol/frames.ts";
import type { Run } from "../../protocol/shapes/run.ts";
import type { SessionRequest } from "../session-request.ts";
import { findRun } from "./branch.ts";
import { type ChatEncoder, type ChatEvent, isLast } from "./chat-events.ts";
import { RunProjector, type RunSnapshot } from "./projector.ts";

const LOST: ChatEvent = { type: "lost", message: "The stream ended before the run did. Resume it to see the rest." };
const HEARTBEAT = ":\n\n";
const utf8 = new TextEncoder();

interface RunReader {
  runId: string;
  source: ReadableStreamDefaultReader<Uint8Array>;
  headers: Headers;
  framesIn: (bytes: Uint8Array) => Frame[];
  projector: RunProjector;
}

/**
 * With a `snapshot`, the replay skips the states that the run's calls have already left. The runs `ahead` of it in the
 * queue are streamed first.
 */
export async function follow(
  request: SessionRequest,
  lastRunId: string,
  encoder: ChatEncoder,
  snapshot?: RunSnapshot,
  ahead: string[] = [],
): Promise<Response> {
  const runIds = [...ahead, lastRunId];
  const openNext = async (): Promise<RunReader> => {
    const runId = runIds.shift()!;
    const projector = new RunProjector(runId === lastRunId ? snapshot : undefined);
    return { runId, projector, framesIn: frameParser(), ...(await openEvents(request, runId)) };
  };
  let reader = await openNext();
  let disconnected = false;
  let sentSeq: number | undefined;
  const hangUp = (): Promise<void> => reader.source.cancel().catch(() => {});

  async function nextEvents(): Promise<ChatEvent[]> {
    const events = await readEvents(request, reader, encoder);
    if (!runIds.length || !events.some(({ type }) => type === "ended")) return events;
    await hangUp();
    reader = await openNext();
    return [...events.filter((event) => !isLast(event)), { type: "next", runId: reader.runId }];
  }

  const body = new ReadableStream<Uint8Array>({
    start: (controller) => controller.enqueue(utf8.encode(toSse(encoder.opening) || HEARTBEAT)),
    async pull(controller) {
      const events = await nextEvents().catch(() => [LOST]);
      if (disconnected) return hangUp();
      const { seq = sentSeq } = reader.projector;
      const comment = seq === undefined || seq === sentSeq ? "" : seqComment(seq);
      sentSeq = seq;
      // Every read writes something, so the session's heartbeats reach the client too.
      controller.enqueue(utf8.encode(comment + toSse(events.flatMap(encoder.encode)) || HEARTBEAT));
      if (!events.some(isLast)) return;
      if (encoder.terminator) controller.enqueue(utf8.encode(`data: ${encoder.terminator}\n\n`));
      controller.close();
      await hangUp();
    },
    cancel() {
      disconnected = true;
      return hangUp();
    },
  });
  return new Response(body, { headers: { ...Object.fromEntries(reader.headers), ...encoder.headers } });
}

async function readEvents(
  request: SessionRequest,
  { runId, source, framesIn, projector }: RunReader,
  { canAnswer }: ChatEncoder,
): Promise<ChatEvent[]> {
  const { value } = await source.read();
  if (!value) return [LOST];
  const frames = framesIn(value);
  if (projector.skipsEvents(frames)) projector.setSteering((await findRun(request, runId))?.steering);
  const events = frames.flatMap((frame) => projector.read(frame));
  if (!events.length || events.some(isLast) || !blockingCalls(projector.calls, canAnswer).length) return events;
  // The frames may be a replay, or only part of a commit, so the session is asked whether the run really waits.
  const run = await request.call("getRun", { runId });
  const calls = projector.hasEmitted(run.calls) ? blockingCalls(run.calls, canAnswer) : [];
  return calls.length && !run.result ? [...events, { type: "paused", calls }] : events;
}

/** All the events of a run that has ended, with its calls as they now stand. */
export async function replay(request: SessionRequest, run: Run): Promise<ChatEvent[]> {
  const { source } = await openEvents(request, run.id);
  const framesIn = frameParser();
  const projector = new RunProjector({ seq: Infinity, run });
  projector.setSteering(run.steering);
  const events: ChatEvent[] = [];
  while (!events.some(isLast)) {
    const { value } = await source.read();
    events.push(...(value ? framesIn(value).flatMap((frame) => projector.read(frame)) : [LOST]));
  }
  await source.cancel().catch(() => {});
  return events;
}

async function openEvents(request: SessionRequest, runId: string): Promise<Pick<RunReader, "source" | "headers">> {
  const response = await request.callSession("events", { grant: request.grant, runId });
  if (!response.ok) await readAnswer(response);
  return { source: (response.body as ReadableStream<Uint8Array>).getReader(), headers: response.headers };
}

/** Takes a stream's chunks in turn, and returns the frames that each one completes. A heartbeat completes none. */
function frameParser(): (bytes: Uint8Array) => Frame[] {
  const decoder = new TextDecoder();
  const frames: Frame[] = [];
  const parser = createParser({ onEvent: ({ data }) => frames.push(JSON.parse(data) as Frame) });
  return (bytes) => {
    parser.feed(decoder.decode(bytes, { stream: true }));
    return frames.splice(0);
  };
}

export function toSse(chunks: object[]): string {
  return chunks.map((chunk) => `data: ${JSON.stringify(chunk)}\n\n`).join("");
}
