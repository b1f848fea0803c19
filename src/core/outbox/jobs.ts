// Work that outlives its run, and is retried like a cancel.
import { afterFailure, isDue, nextAttempt } from "../retry.ts";
import type { Change } from "../change.ts";
import type { Outcome } from "../inputs.ts";
import { settleCharge } from "../usage/ledger.ts";
import type { Errand, Head } from "../records.ts";

/** An erased session may owe thousands, and an object has few connections. */
const AT_ONCE = 32;
/** About a day's worth. Giving up would leave a sub-agent's content behind for good. */
const ERASE_ATTEMPTS = 300;

export function errandKey({ kind, id, attempts }: Errand): string {
  return `${kind}/${id}/${attempts.count}`;
}

export function errandsInTurn(head: Head): Errand[] {
  return head.errands.slice(0, AT_ONCE);
}

/** Has the agent loaded with no run to need it, to learn its traits. */
export function loadAgent(change: Change): void {
  const { head } = change;
  head.errands = head.errands.filter((errand) => errand.kind !== "load");
  change.addErrand("load", String(head.contextId));
}

export function advanceErrands({ head, now }: Change): void {
  for (const errand of errandsInTurn(head)) {
    if (isDue(errand.attempts, now)) errand.attempts = nextAttempt(errand.attempts);
  }
}

export function errandDone(change: Change, { key, done, usage }: Outcome & { type: "errandDone" }): void {
  const errand = change.head.errands.find((candidate) => errandKey(candidate) === key);
  if (!errand) return;
  if (usage) settleCharge(change, errand.id, usage);
  if (done) drop(change.head, errand);
  else errandFailed(change, errand);
}

export function errandFailed({ head, now }: Change, errand: Errand): void {
  const attempts = afterFailure(errand.attempts, now, errand.kind === "eraseChild" ? ERASE_ATTEMPTS : undefined);
  if (attempts) errand.attempts = attempts;
  else drop(head, errand);
}

function drop(head: Head, errand: Errand): void {
  head.errands = head.errands.filter((other) => other !== errand);
}
