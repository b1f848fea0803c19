import type { Frame } from "../../src/protocol/frames.ts";

/** A frame as one line of a trace. */
export function describe(frame: Frame) {
  const head = "seq" in frame ? `${frame.seq}. ${frame.type} ${frame.runId}` : frame.type;
  if ("call" in frame) {
    const { id, tool, status, settlement, error, background, undo } = frame.call;
    const facts = [
      status,
      settlement?.state,
      settlement?.effect && "no effect",
      background && "in the background",
      undo && `undo ${undo.state}`,
    ];
    return `${head}: ${tool} ${id} is ${facts.filter(Boolean).join(", ")}${error ? ` (${error})` : ""}`;
  }
  if (frame.type === "message.appended") return `${head}${frame.message.id}`;
  if (frame.type === "run.ended") return `${head}: ${frame.result.stopReason} ${frame.result.error?.message ?? ""}`;
  if (frame.type === "usage.recorded") return `${head}: ${frame.id} ${JSON.stringify(frame.usage)}`;
  return "text" in frame ? `${head}: ${frame.text}` : head;
}
