// Ids are hashes of what the journal holds, so they are the same after any wait, crash or repeated export.
import type { State } from "../core/state.ts";
import type { RunTrace } from "../core/traces/records.ts";

const SAMPLED = 1;

/** Where a run stands in its trace. */
export interface RunContext {
  traceId: string;
  spanId: string;
  /** The span that its sender named. */
  parentId?: string;
  flags: number;
}

export function runContext({ head }: State, { seq, at, parent }: RunTrace): RunContext {
  const key = `${head.name}/${seq}/${at}`;
  const [, traceId = hash(`trace/${key}`), parentId, flags] = parent?.split("-") ?? [];
  return { traceId, spanId: spanId("run", key), parentId, flags: flags ? Number.parseInt(flags, 16) : SAMPLED };
}

export function isSampled({ flags }: RunContext): boolean {
  return (flags & SAMPLED) !== 0;
}

/** The id of the span of this kind that belongs to the run, request or call with this key. */
export function spanId(kind: string, key: string): string {
  return hash(`${kind}/${key}`).slice(16);
}

export function traceparentOf(state: State, run: RunTrace, callId?: string): string {
  const { traceId, spanId: runSpanId, flags } = runContext(state, run);
  return `00-${traceId}-${callId === undefined ? runSpanId : spanId("call", callId)}-0${flags}`;
}

const BITS = 128;
const FNV_OFFSET = 0x6c62272e07bb014262b821756295c58dn;
const FNV_PRIME = 0x0000000001000000000000000000013bn;
/** The golden ratio, whose bits have no pattern. */
const MIXER = 0x9e3779b97f4a7c15f39cc0605cedc835n;

/**
 * 32 hex digits: FNV-1a, and then mixed, since samplers need every digit to be evenly spread. Web Crypto would not do,
 * because a handler reads its `traceparent` with no await.
 */
export function hash(text: string): string {
  let value = FNV_OFFSET;
  for (const byte of new TextEncoder().encode(text)) value = BigInt.asUintN(BITS, (value ^ BigInt(byte)) * FNV_PRIME);
  for (let round = 0; round < 2; round++) value = BigInt.asUintN(BITS, (value ^ (value >> 64n)) * MIXER);
  return (value ^ (value >> 64n)).toString(16).padStart(32, "0");
}
