// What staff can do to a call: decide it, cancel it, settle it and undo it.
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { BelayError, type Call, type Client } from "../../../client/index.ts";
import { awaitedOperation, decisionOf, isOpen } from "../../../protocol/calls.ts";
import { visible } from "../../../widget/element/visible.ts";
import { statusOf } from "../../timeline/words.ts";
import { useAccount } from "../account.ts";
import { ActionButton, Confirm } from "../parts.tsx";
import { useAction } from "../requests.ts";
import { Problem } from "../states.tsx";
import { parseJson } from "./value.tsx";

interface Props {
  client: Client;
  call: Call;
  /** Whether the card shows the call's input and output. */
  isExpanded: boolean;
  onChange?: (call: Call) => void;
}

export function CallControls({ client, call, isExpanded, onChange }: Props): VNode {
  const { subject, scopes, may } = useAccount();
  const action = useAction();
  const [overtaken, setOvertaken] = useState<string>();
  const { id, tool, input, status, settlement, undo } = call;
  const mayDecide = awaitedOperation(scopes, call) === "decide";
  const mayCancel = may("stop") && isOpen(call) && !mayDecide;
  // A stopped call seldom needs settling, so that is offered only to someone who looks closer.
  const isInDoubt = settlement?.state === "stopped" && !settlement.effect && !call.readOnly;
  const maySettle = may("operate") && (settlement?.state === "unknown" || (isInDoubt && isExpanded));
  const mayUndo =
    (undo?.state === "available" || undo?.state === "failed") &&
    (may("approve") || (may("respond") && !!call.userMayUndo));

  /** The first decision or settlement stands. Whoever comes second is told who came first, also if they agreed. */
  async function record(request: Promise<Call>, authorOf: (call: Call) => string | undefined): Promise<void> {
    let wasRefused = false;
    setOvertaken(undefined);
    const latest = await request.catch(async (error: unknown) => {
      const code = error instanceof BelayError && error.code;
      if (code === "input_changed") onChange?.(await client.getCall(id));
      if (code !== "call_closed") throw error;
      wasRefused = true;
      return client.getCall(id);
    });
    const author = authorOf(latest);
    if (author && (wasRefused || author !== subject))
      setOvertaken(`${author} got there first, and their decision stands.`);
    else if (wasRefused)
      setOvertaken(`That came too late, and changed nothing. The call's state is “${statusOf(latest)[0]}”.`);
    onChange?.(latest);
  }
  const decide = (body: Parameters<Client["decide"]>[1]): Promise<void> =>
    record(client.decide(id, body), ({ approval }) => approval?.by);
  const settle = (body: Parameters<Client["settle"]>[1]): Promise<void> =>
    record(client.settle(id, body), (latest) => latest.settlement?.by);

  async function cancel(): Promise<void> {
    await client.cancelToolCall(id);
    onChange?.(await client.getCall(id));
  }

  return (
    <>
      <div class="buttons">
        {mayDecide && (
          <>
            <ActionButton class="primary" action={action} request={() => decide({ decision: true, shownInput: input })}>
              Approve
            </ActionButton>
            {input !== undefined && (
              <Confirm
                label="Change input"
                title={`Change the input of ${tool}`}
                confirm="Approve with this input"
                request={async (fields) => decide({ decision: true, input: parseJson(fields.input) })}
              >
                <p>The new input must fit the tool's schema, and is checked again before the call runs.</p>
                <label>
                  Input, as JSON
                  <textarea
                    name="input"
                    class="json"
                    rows={8}
                    spellcheck={false}
                    defaultValue={visible(JSON.stringify(input, null, 2))}
                  />
                </label>
              </Confirm>
            )}
            <Confirm
              label="Deny"
              title={`Deny ${tool}?`}
              confirm="Deny the call"
              isDangerous
              request={({ reason = "" }) => decide({ decision: decisionOf(false, reason.trim()) })}
            >
              <label>
                Reason, which the model and the user can read
                <textarea name="reason" rows={3} maxLength={9000} />
              </label>
            </Confirm>
          </>
        )}
        {mayCancel && (
          <ActionButton action={action} request={cancel}>
            Cancel call
          </ActionButton>
        )}
        {maySettle && (
          <Confirm
            label="Settle"
            class={settlement.state === "unknown" ? "primary" : undefined}
            title={`What became of ${tool}?`}
            confirm="Settle the call"
            request={async ({ effect, output }) =>
              settle(effect === "none" ? { effect } : { output: outputIn(output) })
            }
          >
            <p>
              The call was {status.replace("_", " ")}. Look in the system that it acts on. The model is told what you
              find.
            </p>
            <label class="choice">
              <input type="radio" name="effect" value="none" required /> It had no effect
            </label>
            <label class="choice">
              <input type="radio" name="effect" value="done" /> It took effect
            </label>
            <label>
              Its output, as JSON or plain text, if it took effect
              <textarea name="output" class="json" rows={4} spellcheck={false} />
            </label>
          </Confirm>
        )}
        {mayUndo && (
          <Confirm
            label="Undo"
            title={`Undo ${tool}?`}
            confirm="Undo the call"
            isDangerous
            request={() => client.undo(id).then(onChange)}
          >
            <p>The tool reverses what this call did, and the model is told.</p>
          </Confirm>
        )}
      </div>
      {/* The gate may send the user's own decision on to a manager, and it then no longer stands. */}
      {overtaken && !mayDecide && (
        <p class="notice tone-warn" role="alert">
          {overtaken}
        </p>
      )}
      <Problem error={action.error} />
    </>
  );
}

/** Text that begins like JSON must be JSON, so that a slip in it is not stored as a string. */
function outputIn(typed = ""): ReturnType<typeof parseJson> {
  const text = typed.trim();
  if (!text) throw new Error("Give the call's output, such as a receipt number.");
  try {
    const value = parseJson(text);
    // As a number, a receipt such as 12E3 or a tracking number of 22 digits would become another.
    return typeof value === "number" && String(value) !== text ? text : value;
  } catch (error) {
    if (/^[[{"]/.test(text)) throw error;
    return text;
  }
}
