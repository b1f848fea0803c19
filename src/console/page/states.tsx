// What a screen shows while it has nothing else: that it is loading, is empty, or has failed.
import type { ComponentChildren, VNode } from "preact";
import { explain } from "./format.ts";
import { Icon, type IconName } from "./icons.tsx";
import type { Polled } from "./requests.ts";

export function Loading({ what }: { what: string }): VNode {
  return (
    <div class="placeholder" role="status">
      <i class="spinner" />
      <p>Loading {what}…</p>
    </div>
  );
}

export function Empty(props: { icon: IconName; title: string; children?: ComponentChildren }): VNode {
  return (
    <div class="placeholder">
      <Icon name={props.icon} />
      <b>{props.title}</b>
      <p>{props.children}</p>
    </div>
  );
}

export function Failed({ what, error, retry }: { what: string; error: unknown; retry: () => void }): VNode {
  return (
    <div class="placeholder tone-bad" role="alert">
      <Icon name="alert" />
      <b>Could not load {what}</b>
      <p>{typeof error === "string" ? error : explain(error)}</p>
      <button type="button" onClick={retry}>
        Try again
      </button>
    </div>
  );
}

export const UNREACHABLE = "The server cannot be reached. The console keeps trying.";

export function Stale({ why = UNREACHABLE }: { why?: string }): VNode {
  return (
    <p class="notice tone-warn" role="status">
      This may be out of date. {why}
    </p>
  );
}

/** Draws a polled value once there is one. If a later request fails, the value stays, with a warning. */
export function Loaded<Value>(props: {
  what: string;
  polled: Polled<Value>;
  children: (value: Value) => ComponentChildren;
}): VNode {
  const { what, polled, children } = props;
  const { value, error, reload } = polled;
  if (value === undefined) return error ? <Failed what={what} error={error} retry={reload} /> : <Loading what={what} />;
  return (
    <>
      {!!error && <Stale why={explain(error)} />}
      {children(value)}
    </>
  );
}

/** Why an action failed. */
export function Problem({ error }: { error: unknown }): VNode | null {
  if (!error) return null;
  return (
    <p class="problem" role="alert">
      {explain(error)}
    </p>
  );
}
