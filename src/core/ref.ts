/**
 * Content that is stored once. It lives in the stored event that first showed it, and records and later events point
 * to it there. Events never change, so whatever is built from them reads the same for ever.
 *
 * A short value stands in place, since a pointer would save nothing. So does one that format 1 stored.
 */
export type Ref<Value> = { value: Value } | { seq: number; index: number };
