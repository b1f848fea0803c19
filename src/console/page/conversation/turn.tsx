// One run in the transcript: its input, its rounds, how it ended, and its feedback.
import type { VNode } from "preact";
import type { Client, RoundView, RunView } from "../../../client/index.ts";
import { Link, Markdown } from "../../../widget/element/markdown.tsx";
import { OUTCOMES, type Status } from "../../timeline/words.ts";
import { CallCard } from "../calls/call-card.tsx";
import { Value } from "../calls/value.tsx";
import { Badge } from "../parts.tsx";
import { Attachment, Content, inputOf, Said } from "./message.tsx";

interface Props {
  client: Client;
  run: RunView;
  isShown?: boolean;
  /** Without it the run is on another branch, and is only read. */
  onPick?: (runId: string) => void;
}

export function Turn({ client, run, isShown, onPick }: Props): VNode {
  const { id, input, trigger, live, createdAt, callerId, rounds, steering = [], result, feedback } = run;
  const isFromUser = !trigger && !live;
  const hasStarted = run.status !== "queued" && !run.unstarted;
  const joinedAt = (isHere: (round: number) => boolean): VNode[] =>
    steering
      .filter(({ round }) => isHere(round))
      .map((each) => (
        <Said
          kind={each.trigger ? "note" : "user"}
          who={each.trigger ? "Note from the app" : "User, while the agent worked"}
        >
          <Content client={client} content={each.input} />
        </Said>
      ));

  return (
    <>
      <Said kind={isFromUser ? "user" : "note"} who={isFromUser ? nameOf(callerId) : inputOf(run)} at={createdAt}>
        {trigger?.type !== "call" && !live && <Content client={client} content={input} />}
      </Said>
      {rounds.map((round) => (
        <>
          {joinedAt((number) => number === round.number)}
          <Round client={client} round={round} isReadOnly={!onPick} />
        </>
      ))}
      {joinedAt((number) => number > rounds.length)}
      <Value name="Typed answer" value={result?.output} />
      {result?.error && (
        <p class="notice tone-bad">
          <code>{result.error.code}</code> {result.error.message}
        </p>
      )}
      {feedback && (
        <p class={`notice tone-${feedback.rating === "up" ? "good" : "warn"}`}>
          Rated {feedback.rating === "up" ? "helpful" : "not helpful"} by <bdi>{feedback.by}</bdi>
          {feedback.comment && `: ${feedback.comment}`}
        </p>
      )}
      {!result?.handedOff && (
        <p class="ending">
          <Badge status={statusOf(run)} />
          {result?.cancel?.reason && <bdi>{result.cancel.reason}</bdi>}
          <code title="The run's id">{id}</code>
          {onPick && hasStarted && (
            <button type="button" class="link" aria-pressed={isShown} onClick={() => onPick(id)}>
              Timeline
            </button>
          )}
        </p>
      )}
    </>
  );
}

function nameOf(callerId = "user"): string {
  if (callerId === "key") return "Sent with the API key";
  return callerId === "user" ? "User" : /^guest-[\da-f-]{36}$/.test(callerId) ? "Guest" : callerId;
}

function statusOf({ status, result, unstarted }: RunView): Status {
  if (!result) return status === "queued" ? ["queued", "idle"] : ["running", "busy"];
  return unstarted && result.stopReason === "cancelled"
    ? ["stopped before it started", "idle"]
    : OUTCOMES[result.stopReason];
}

function Round({ client, round, isReadOnly }: { client: Client; round: RoundView; isReadOnly: boolean }): VNode {
  const { heard, text, reasoning, reply, thinking, sources = [], files = [], calls } = round;
  return (
    <>
      {heard && (
        <Said kind="user" who="User, spoken or typed">
          <p class="plain">{heard}</p>
        </Said>
      )}
      {(text || reasoning || reply === "streaming" || files.length > 0) && (
        <Said kind="agent" who={reply === "cut" ? "Agent, cut short" : "Agent"}>
          {reasoning && (
            <details>
              <summary>Reasoning</summary>
              <p class="plain quiet">{reasoning}</p>
            </details>
          )}
          {text ? (
            <Markdown text={text} isUnfinished={reply !== "whole"} />
          ) : (
            reply === "streaming" && <p class="quiet">{thinking ? "Thinking…" : "Writing…"}</p>
          )}
          {files.map(({ url, mediaType }) => (
            <Attachment client={client} link={url} name={mediaType} />
          ))}
          {sources.map(({ url = "", title, filename }) => (
            <p class="quiet">
              Source: <Link href={url}>{title ?? filename ?? url}</Link>
            </p>
          ))}
        </Said>
      )}
      {calls.map((call) => (
        <CallCard key={call.id} client={client} call={call} isReadOnly={isReadOnly} />
      ))}
    </>
  );
}
