// Writes GGUF version 3, the model file of llama.cpp: https://github.com/ggml-org/ggml/blob/master/docs/gguf.md
const ALIGNMENT = 32;
const TYPE_IDS = { uint32: 4, int32: 5, float32: 6, string: 8, array: 9 };
const FLOAT32_TENSOR = 0;

/** A metadata value, encoded. */
export interface Value {
  type: keyof typeof TYPE_IDS;
  bytes: Buffer;
}

export interface Tensor {
  name: string;
  /** The dimension that varies fastest comes first. */
  shape: number[];
  data: Float32Array;
}

// The format is little-endian, as typed arrays are on every machine that workerd runs on.
const bytesOf = (view: ArrayBufferView) => Buffer.from(view.buffer, view.byteOffset, view.byteLength);
const u32 = (value: number) => bytesOf(Uint32Array.of(value));
const u64 = (value: number) => bytesOf(BigUint64Array.of(BigInt(value)));
const text = (value: string) => Buffer.concat([u64(Buffer.byteLength(value)), Buffer.from(value)]);
const aligned = (bytes: Buffer) => Buffer.concat([bytes], Math.ceil(bytes.length / ALIGNMENT) * ALIGNMENT);

export const uint32 = (value: number): Value => ({ type: "uint32", bytes: u32(value) });
export const int32 = (value: number): Value => ({ type: "int32", bytes: bytesOf(Int32Array.of(value)) });
export const float32 = (value: number): Value => ({ type: "float32", bytes: bytesOf(Float32Array.of(value)) });
export const string = (value: string): Value => ({ type: "string", bytes: text(value) });

/** The items must be of one type, and there must be at least one. */
export function array(items: Value[]): Value {
  const header = [u32(TYPE_IDS[items[0]!.type]), u64(items.length)];
  return { type: "array", bytes: Buffer.concat([...header, ...items.map(({ bytes }) => bytes)]) };
}

export function gguf(metadata: Record<string, Value>, tensors: Tensor[]): Buffer {
  const entries = Object.entries(metadata);
  const header = [Buffer.from("GGUF"), u32(3), u64(tensors.length), u64(entries.length)];
  for (const [key, { type, bytes }] of entries) header.push(text(key), u32(TYPE_IDS[type]), bytes);

  const blocks: Buffer[] = [];
  let offset = 0;
  for (const { name, shape, data } of tensors) {
    header.push(text(name), u32(shape.length), ...shape.map(u64), u32(FLOAT32_TENSOR), u64(offset));
    const block = aligned(bytesOf(data));
    blocks.push(block);
    offset += block.length;
  }
  return Buffer.concat([aligned(Buffer.concat(header)), ...blocks]);
}
