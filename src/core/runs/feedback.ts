import { Refusal } from "../../protocol/errors.ts";
import type { Change } from "../change.ts";
import type { CommandOf } from "../inputs.ts";

/** Sets a run's feedback, or with a rating of null removes it. Saying the same again changes nothing. */
export function setFeedback(change: Change, { runId, rating, comment, by }: CommandOf<"feedback">): void {
  const run = change.editRun(runId);
  if (!run) throw new Refusal("not_found", "This session has no run with that id.");
  const old = run.feedback;
  if (rating === null ? !old : old?.rating === rating && old.comment === comment && old.by === by) return;
  run.feedback = rating === null ? undefined : { rating, comment, by, at: new Date(change.now).toISOString() };
  change.emit({ type: "run.feedback", runId, feedback: run.feedback ?? null });
}
