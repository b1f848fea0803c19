// Calls as clients see them.
import { isOpen } from "../../protocol/calls.ts";
import type { Json } from "../../protocol/json.ts";
import type { Call } from "../../protocol/shapes/call.ts";
import { deref, need } from "../read.ts";
import type { State } from "../state.ts";
import { allChildren, childrenForEvent } from "../sub-agents/children.ts";
import { snapshotOf } from "./read.ts";
import type { CallRecord, CallSnapshot } from "./records.ts";

/** With `children` as "changed", an open sub-agent call may show only some of its children, as an event does. */
export function callView(state: State, call: CallSnapshot, children: "all" | "changed" = "all"): Call {
  const { id, tool, status, progress, verdict, verdictReason, approver, approval, settlement, client } = call;
  const output = deref(state, call.output?.shown);
  const readChildren = children === "changed" && isOpen(call) ? childrenForEvent : allChildren;
  return withoutUndefined({
    id,
    tool,
    input: deref(state, call.input),
    status,
    output: settlement ? undefined : output,
    truncated: call.output?.truncated && true,
    error: deref(state, call.error),
    unstarted: call.unstarted,
    progress,
    question: deref(state, call.question),
    verdict,
    verdictReason,
    approver,
    approval: approval && withoutUndefined({ ...approval, originalInput: deref(state, call.originalInput) }),
    private: call.private,
    readOnly: call.readOnly,
    settlement: settlement && withoutUndefined({ state: settlement, output, effect: call.effect, by: call.settledBy }),
    background: call.background && true,
    undo: call.undo && withoutUndefined({ ...call.undo, error: deref(state, call.undo.error) }),
    userMayUndo: call.userMayUndo,
    ...(call.children && readChildren(state, call.children)),
    client,
  });
}

/** The call as it now stands. */
export function currentView(state: State, call: CallRecord): Call {
  return callView(state, snapshotOf(call));
}

/** The call as it now stands, with its output whole. */
export function wholeView(state: State, call: CallRecord): Call {
  const { truncated, ...view } = currentView(state, call);
  if (!truncated) return view;
  const output = wholeOutput(state, call);
  return view.settlement ? { ...view, settlement: { ...view.settlement, output } } : { ...view, output };
}

export function wholeOutput(state: State, call: CallRecord): Json | undefined {
  const { output } = snapshotOf(call);
  if (!output?.truncated) return deref(state, output?.shown);
  const stored = need(state, `output/${call.id}`);
  if (output.truncated === "whole") return stored;
  const text = (deref(state, output.shown) as string) + (stored as string);
  return output.truncated === "json" ? (JSON.parse(text) as Json) : text;
}

/** Hooks get these views as they are, and may test for a field with `in`. */
function withoutUndefined<const View extends object>(view: View): View {
  for (const key in view) if (view[key] === undefined) delete view[key];
  return view;
}
