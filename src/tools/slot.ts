/** A symbol, since this is no part of what a user's handler gets. */
export const RELEASE_SLOT: unique symbol = Symbol("releaseSlot");

/** How a `start` says that its answer has begun to stream, so that the next call need not wait for its end. */
export interface SlotHolder {
  [RELEASE_SLOT]?: () => void;
}
