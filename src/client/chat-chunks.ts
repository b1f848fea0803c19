// The AI SDK's UI message stream, from a response and to a chat.
import { seqInComment } from "../protocol/chat-seq.ts";
import { lineSplitter } from "./lines.ts";

export interface UiChunk {
  type: string;
  id?: string;
  toolCallId?: string;
  finishReason?: string;
  messageMetadata?: { runId?: string };
}

/** `never` fits the AI SDK's own type of chunk, whatever its version. */
export type Chunks = ReadableStream<never>;

/** Ends quietly when the connection drops. */
export async function* chunksOf(response: Response, onSeq: (seq: number) => void): AsyncGenerator<UiChunk> {
  const reader = (response.body as ReadableStream<Uint8Array>).getReader();
  const linesIn = lineSplitter();
  try {
    for (;;) {
      const bytes = (await reader.read().catch(() => undefined))?.value;
      if (!bytes) return;
      for (const line of linesIn(bytes)) {
        const seq = seqInComment(line);
        if (seq !== undefined) onSeq(seq);
        if (line.startsWith("data: {")) yield JSON.parse(line.slice(5)) as UiChunk;
      }
    }
  } finally {
    reader.cancel().catch(() => {});
  }
}

export function streamOf(chunks: AsyncGenerator<UiChunk>): Chunks {
  return new ReadableStream<UiChunk>({
    async pull(controller) {
      const { done, value } = await chunks.next();
      if (done) controller.close();
      else controller.enqueue(value);
    },
    cancel: () => void chunks.return(undefined),
  }) as Chunks;
}
