// Spans in OTLP's JSON encoding, where ids are hex, enums are numbers, and 64-bit times are decimal strings.
import type { OtlpOptions } from "./options.ts";

const PACKAGE = "belay-agents";
const KINDS = { internal: 1, client: 3 };
const STATUS_ERROR = 2;
/** The bits of a span's flags that say that it is known whether its parent is remote, and that it is. */
const [HAS_IS_REMOTE, IS_REMOTE] = [0x100, 0x200];

/** A number that is a double even when it is whole, so that its attribute always has one type. */
export interface Double {
  double: number | undefined;
}

export type Attributes = Record<string, string | number | boolean | string[] | Double | undefined>;

/** Times are in milliseconds. */
export interface Span {
  traceId: string;
  spanId: string;
  parentId?: string;
  hasRemoteParent?: boolean;
  flags: number;
  name: string;
  kind?: keyof typeof KINDS;
  start: number;
  end: number;
  attributes: Attributes;
  events?: { name: string; at: number }[];
  link?: { traceId: string; spanId: string; flags: number };
  /** Makes its status an error. `type` becomes `error.type`. */
  error?: { type: string; message?: string };
}

export function encodeSpan(span: Span): string {
  const { traceId, spanId, name, link, error } = span;
  return JSON.stringify({
    traceId,
    spanId,
    parentSpanId: span.parentId,
    flags: span.flags | HAS_IS_REMOTE | (span.hasRemoteParent ? IS_REMOTE : 0),
    name: name.toWellFormed(),
    kind: KINDS[span.kind ?? "internal"],
    startTimeUnixNano: nanoseconds(span.start),
    // An object that restarts on another machine may find its clock behind.
    endTimeUnixNano: nanoseconds(Math.max(span.end, span.start)),
    attributes: keyValues({ ...span.attributes, "error.type": error?.type }),
    events: span.events?.map((event) => ({ name: event.name, timeUnixNano: nanoseconds(event.at), attributes: [] })),
    links: link && [{ traceId: link.traceId, spanId: link.spanId, flags: link.flags | HAS_IS_REMOTE, attributes: [] }],
    status: error ? { code: STATUS_ERROR, message: error.message?.toWellFormed() } : {},
  });
}

/** An `ExportTraceServiceRequest`, from spans that are already JSON. */
export function encodeRequest(spans: string[], { resource }: OtlpOptions): string {
  const attributes = JSON.stringify(keyValues({ "service.name": PACKAGE, ...resource }));
  const scopeSpans = `{"scope":{"name":"${PACKAGE}"},"spans":[${spans.join(",")}]}`;
  return `{"resourceSpans":[{"resource":{"attributes":${attributes}},"scopeSpans":[${scopeSpans}]}]}`;
}

function nanoseconds(ms: number): string {
  return String(BigInt(Math.round(ms)) * 1_000_000n);
}

function keyValues(attributes: Attributes): object[] {
  return Object.entries(attributes).flatMap(([key, given]) => {
    const value = anyValue(given);
    return value ? { key, value } : [];
  });
}

function anyValue(value: Attributes[string]): object | undefined {
  // Protobuf strings are UTF-8, so a lone surrogate could have the whole batch refused.
  if (typeof value === "string") return { stringValue: value.toWellFormed() };
  if (typeof value === "boolean") return { boolValue: value };
  if (typeof value === "number") return Number.isSafeInteger(value) ? { intValue: value } : { doubleValue: value };
  if (Array.isArray(value)) return { arrayValue: { values: value.map(anyValue) } };
  return value?.double === undefined ? undefined : { doubleValue: value.double };
}
