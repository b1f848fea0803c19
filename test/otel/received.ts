// Reads what a collector is sent.

export interface WireSpan {
  traceId: string;
  spanId: string;
  parentSpanId?: string;
  name: string;
  kind: number;
  flags: number;
  startTimeUnixNano: string;
  endTimeUnixNano: string;
  attributes: { key: string; value: object }[];
  events?: { name: string; timeUnixNano: string }[];
  links?: { traceId: string; spanId: string }[];
  status: { code?: number; message?: string };
}

export type ReceivedSpan = Omit<WireSpan, "attributes"> & { attributes: Record<string, any>; ms: number };

export function spansIn(body: string): ReceivedSpan[] {
  return JSON.parse(body).resourceSpans[0].scopeSpans[0].spans.map((span: WireSpan) => ({
    ...span,
    attributes: Object.fromEntries(span.attributes.map(({ key, value }) => [key, valueOf(value)])),
    ms: Number((BigInt(span.endTimeUnixNano) - BigInt(span.startTimeUnixNano)) / 1_000_000n),
  }));
}

function valueOf(value: any): unknown {
  return value.arrayValue?.values.map(valueOf) ?? Object.values(value)[0];
}

/** The names of the spans below `parentId`, indented by depth, in the order that they ended. */
export function outline(spans: ReceivedSpan[], parentId?: string): string[] {
  return spans
    .filter((span) => span.parentSpanId === parentId)
    .flatMap((span) => [span.name, ...outline(spans, span.spanId).map((line) => `  ${line}`)]);
}
