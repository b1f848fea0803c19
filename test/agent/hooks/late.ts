import type { HeldCall } from "../../support/index.ts";

/** Lets a held hook return, and waits until its session has taken the answer, even one that changes nothing. */
export async function answerLate(held: HeldCall, value: unknown) {
  // Commands that are queued together run in one turn of the object.
  const played = held.run(() => {});
  held.resolve(value);
  await played;
}
