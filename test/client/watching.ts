import type { Client, View, WatchOptions } from "belay-agents/client";
import { onTestFinished } from "vitest";
import { until } from "../support/node.ts";

/** A view that is subscribed to until the test ends. `sees` waits for a snapshot that passes a check. */
export function watching(client: Client, options?: WatchOptions) {
  const watch = client.watch(options);
  const views: View[] = [];
  const unsubscribe = watch.subscribe(() => views.push(watch.getSnapshot()));
  onTestFinished(unsubscribe);
  const sees = (check: (view: View) => unknown) =>
    until(
      () => Boolean(check(watch.getSnapshot())) && watch.getSnapshot(),
      () => `${check.toString()} of ${JSON.stringify(watch.getSnapshot())}`,
    );
  return { ...watch, views, sees, unsubscribe };
}

export const isOpen = (view: View) => view.connection === "open";
