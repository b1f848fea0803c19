import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Call, Client } from "../../../client/index.ts";
import { isOpen } from "../../../protocol/calls.ts";
import { detailOf, statusOf } from "../../timeline/words.ts";
import { useAccount } from "../account.ts";
import { ActionButton, Badge, Time } from "../parts.tsx";
import { useAction } from "../requests.ts";
import { Problem } from "../states.tsx";
import { CallControls } from "./call-controls.tsx";
import { Value } from "./value.tsx";

interface Props {
  client: Client;
  call: Call;
  isExpanded?: boolean;
  isReadOnly?: boolean;
  /** Gets the call as it stands after each action. A card in a live view needs none. */
  onChange?: (call: Call) => void;
}

/** One call: what it was asked to do, what became of it, who decided that, and what can still be done. */
export function CallCard({ client, call, isExpanded, isReadOnly, onChange }: Props): VNode {
  const needsPerson = call.status === "awaiting_approval" || call.settlement?.state === "unknown";
  const [toggled, setToggled] = useState<boolean>();
  const isShown = toggled ?? (!!isExpanded || needsPerson);
  return (
    <div class="call" role="group" aria-label={`Call to ${call.tool}`} tabIndex={-1}>
      <button type="button" class="call-head" aria-expanded={isShown} onClick={() => setToggled(!isShown)}>
        <span>
          <code>{call.tool}</code> <bdi>{detailOf(call)}</bdi>
        </span>
        <Badge status={statusOf(call)} />
      </button>
      {isShown && <Details client={client} call={call} />}
      <Decisions call={call} />
      {!isReadOnly && <CallControls client={client} call={call} isExpanded={isShown} onChange={onChange} />}
      {call.children?.map((child) => (
        <CallCard key={child.id} client={client} call={child} isReadOnly={isReadOnly} />
      ))}
    </div>
  );
}

function Details({ client, call }: { client: Client; call: Call }): VNode {
  const [whole, setWhole] = useState<Call>();
  const action = useAction();
  const { output, settlement, truncated } = call.truncated && whole ? whole : call;
  return (
    <>
      {call.input === undefined && (
        <p class="quiet">This call is private. Its input and output need the inspect scope.</p>
      )}
      <Value name="Input" value={call.input} />
      <Value name="The model's own input" value={call.approval?.originalInput} />
      <Value name="Question" value={call.question} />
      {isOpen(call) && <Value name="Progress" value={call.progress} />}
      <Value name="Output" value={output === undefined ? settlement?.output : output} />
      {truncated && (
        <div class="buttons">
          <ActionButton action={action} request={() => client.getCall(call.id).then(setWhole)}>
            Show the whole output
          </ActionButton>
        </div>
      )}
      <Problem error={action.error} />
    </>
  );
}

/** Who did what to the call. A screen reader announces each new line. */
function Decisions({ call }: { call: Call }): VNode {
  const { subject } = useAccount();
  const { approval, settlement, undo, verdictReason, error, approver, status } = call;
  const who = (id: string): VNode => <bdi>{id === subject ? `${id} (you)` : id}</bdi>;
  return (
    <div class="decisions" aria-live="polite">
      {verdictReason && <p>The gate says: {verdictReason}</p>}
      {status === "awaiting_approval" && approver === "user" && <p>The user may decide this call too.</p>}
      {approval && (
        <p>
          {approval.approved ? "Approved" : "Denied"} by {who(approval.by)}
          {approval.originalInput !== undefined && " with a changed input"}, <Time at={approval.at} />
          {approval.reason && `: ${approval.reason}`}
        </p>
      )}
      {error && status !== "denied" && <p class={status === "failed" ? "toned tone-bad" : undefined}>{error}</p>}
      {settlement?.by && <p>Settled by {who(settlement.by)}</p>}
      {undo?.by && <p>Undo requested by {who(undo.by)}</p>}
      {undo?.error && <p class="toned tone-bad">{undo.error}</p>}
    </div>
  );
}
