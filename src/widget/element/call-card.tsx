import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { type Call, isLoginQuestion } from "../../client/index.ts";
import { Approval } from "./approval.tsx";
import { isOpen } from "../../protocol/calls.ts";
import { hasQuestion, mayDecide, mayUndo, progressOf, stateOf } from "./call-state.ts";
import { Connect } from "./connect.tsx";
import { useSetup, useSubmit } from "./context.ts";
import { Icon } from "./icons.tsx";
import { Question } from "./question.tsx";
import { useSiteCard } from "./site-card.tsx";
import { toolTitle } from "./texts.ts";
import { summarize, isEmpty, Value } from "./value.tsx";

export function Calls({ calls }: { calls: Call[] }): VNode | null {
  if (calls.length === 0) return null;
  return (
    <ul class="calls">
      {calls.map((call) => (
        <CallCard key={call.id} call={call} />
      ))}
    </ul>
  );
}

function CallCard({ call }: { call: Call }): VNode {
  const setup = useSetup();
  const { conversation, texts, refocus } = setup;
  const [expanded, setExpanded] = useState(false);
  const { label, icon, tone, hint } = stateOf(call, setup);
  const title = toolTitle(call.tool, texts);
  const deciding = mayDecide(call, setup);
  const { percent, message } = tone === "busy" ? progressOf(call.progress) : {};
  const siteCard = useSiteCard(call);
  const detail = tone === "asks" || siteCard ? "" : summarize(call.input);
  const note = hint ?? (percent === undefined ? message : undefined);
  // A call that an error cut short keeps that error, even if it is then found to have finished.
  const output = call.settlement?.output ?? call.error ?? call.output;
  const approvalShowsInput = deciding && !siteCard;
  const hasDetails = !approvalShowsInput && !(isEmpty(call.input) && isEmpty(output));

  function cancel(): void {
    refocus();
    void conversation.attempt((client) => client.cancelToolCall(call.id));
  }

  return (
    <li class={`call tone-${tone}`} part="call">
      <div class="call-head">
        <button
          type="button"
          class="call-toggle"
          aria-expanded={hasDetails ? expanded : undefined}
          disabled={!hasDetails}
          onClick={() => setExpanded(!expanded)}
        >
          <Icon name={icon} />
          <span class="call-name">
            <span class="call-title">
              <span dir="auto">{title}</span>
              {hasDetails && <Icon name="chevron" />}
            </span>
            <span class="call-line">
              <span class="call-status">{label}</span>
              {detail && (
                <>
                  {" "}
                  · <bdi>{detail}</bdi>
                </>
              )}
            </span>
          </span>
        </button>
        {isOpen(call) && !deciding && (
          <button
            type="button"
            class="small"
            aria-label={texts.cancelCall.replace("{tool}", () => title)}
            onClick={cancel}
          >
            {texts.cancel}
          </button>
        )}
      </div>
      {siteCard}
      {percent !== undefined && (
        <div class="progress">
          <progress max={100} value={percent} aria-label={title} />
          <span>
            <bdi>{message ?? `${percent}%`}</bdi>
          </span>
        </div>
      )}
      {note && (
        <p class="call-note">
          <bdi>{note}</bdi>
        </p>
      )}
      {expanded && hasDetails && (
        <div class="call-details">
          <Value tool={call.tool} caption={texts.input} value={call.input} />
          <Value tool={call.tool} caption={texts.output} value={output} />
          {call.truncated && (
            <p>
              <bdi>{texts.truncated}</bdi>
            </p>
          )}
        </div>
      )}
      {deciding && <Approval call={call} showsInput={approvalShowsInput} />}
      {isLoginQuestion(call.question) ? (
        <Connect callId={call.id} server={call.question.server} />
      ) : (
        hasQuestion(call) && <Question key={JSON.stringify(call.question)} call={call} />
      )}
      {mayUndo(call, setup) && <Undo callId={call.id} title={title} />}
      <Calls calls={call.children ?? []} />
    </li>
  );
}

/** It has a row of its own, so that a click meant for Cancel cannot land on it as the call finishes. */
function Undo({ callId, title }: { callId: string; title: string }): VNode {
  const { texts } = useSetup();
  const [sent, submit] = useSubmit();
  return (
    <p class="call-undo">
      <button
        type="button"
        class="small"
        disabled={sent}
        aria-label={texts.undoCall.replace("{tool}", () => title)}
        onClick={() => submit((client) => client.undo(callId))}
      >
        {texts.undo}
      </button>
    </p>
  );
}
