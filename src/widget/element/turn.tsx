import { Fragment, type VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { RoundView, RunInput, RunView } from "../../client/index.ts";
import { Attachment } from "./attachment.tsx";
import { Calls } from "./call-card.tsx";
import { isOpen } from "../../protocol/calls.ts";
import { callsOf } from "./calls.ts";
import { useSetup } from "./context.ts";
import { Icon } from "./icons.tsx";
import { Markdown } from "./markdown.tsx";
import { REMOVED } from "./outgoing.ts";
import { Sources } from "./sources.tsx";
import { type Texts, toolTitle } from "./texts.ts";

/** Everything that came of a run's input. A run that did not change is not drawn again. */
export function Turn({ run, stopping }: { run: RunView; stopping: boolean }): VNode {
  const { texts } = useSetup();
  return useMemo(() => {
    const outcome = outcomeOf(run, texts);
    const steering = (isDue: (round: number) => boolean): VNode[] | undefined =>
      run.steering
        ?.filter(({ round }) => isDue(round))
        .map(({ runId, input, trigger }) =>
          trigger ? <Cause key={runId} trigger={trigger} /> : <UserMessage key={runId} input={input} />,
        );
    const lastRound = run.rounds.at(-1)?.number ?? 0;
    const failed = run.result?.stopReason === "error";
    return (
      <>
        {run.live && (
          <p class="divider">
            <Icon name="mic" />
            {texts.voice}
          </p>
        )}
        {run.trigger && <Cause trigger={run.trigger} />}
        {run.rounds.map((round) => (
          <Fragment key={`${run.id} ${round.number}`}>
            {steering((number) => number === round.number)}
            {round.heard && <UserMessage input={round.heard} />}
            <AssistantMessage round={round} />
          </Fragment>
        ))}
        {steering((number) => number > lastRound)}
        {run.status !== "ended" && <Activity run={run} stopping={stopping} />}
        {outcome && (
          <p class={failed ? "outcome tone-bad" : "outcome"} part="outcome">
            <Icon name={run.result?.stopReason === "cancelled" ? "halted" : "alert"} />
            <bdi>{outcome}</bdi>
          </p>
        )}
        {run.live && run.result && <p class="divider">{texts.voiceEnded}</p>}
      </>
    );
  }, [run, stopping, texts]);
}

/** Why the assistant speaks when nobody has written to it. */
function Cause({ trigger }: { trigger: NonNullable<RunView["trigger"]> }): VNode {
  const { conversation, texts } = useSetup();
  const calls = conversation.state.runs.flatMap(callsOf);
  const call = calls.find(({ id }) => trigger.type === "call" && id === trigger.callId);
  const followUp = call ? texts.followUpOn.replace("{tool}", () => toolTitle(call.tool, texts)) : texts.followUp;
  return (
    <p class="divider" part="cause">
      <Icon name={trigger.type === "call" ? "again" : "clock"} />
      <bdi>{trigger.type === "call" ? followUp : texts.reminder}</bdi>
    </p>
  );
}

/** A removal can arrive after its run has begun. Later prompts then have the message, so it counts as stopped. */
export function wasRemoved({ result, unstarted }: RunView): boolean {
  return !!unstarted && result?.cancel?.reason === REMOVED;
}

/** Why a run ended, unless it simply finished. */
export function outcomeOf(run: RunView, texts: Texts): string | undefined {
  const { result, rounds } = run;
  if (wasRemoved(run)) return texts.removed;
  if (!result || result.stopReason === "completed") return undefined;
  if (result.stopReason !== "cancelled") return texts[result.stopReason];
  if (!rounds.some(({ text }) => text.trim())) return texts.cancelled;
  return result.cancel?.by === "tool" || result.cancel?.by === "hook" ? texts.endedByAgent : texts.stopped;
}

export function UserMessage({ input }: { input: RunInput }): VNode {
  const { texts } = useSetup();
  const parts = typeof input === "string" ? [{ type: "text", text: input } as const] : input;
  return (
    <div class="user" part="user-message">
      <Speaker name={texts.you} />
      {parts.map((part) => {
        if (part.type === "text") return <p dir="auto">{part.text}</p>;
        if (part.type === "image") return <Attachment link={part.image} name={texts.image} isImage />;
        return (
          <Attachment
            link={part.data}
            name={part.filename ?? texts.file}
            isImage={part.mediaType.startsWith("image")}
          />
        );
      })}
    </div>
  );
}

/** For screen readers. As a `bdi`, it does not affect the direction of the message. */
function Speaker({ name }: { name: string }): VNode {
  return <bdi class="hidden">{name}: </bdi>;
}

export function AssistantMessage({ round, author }: { round: RoundView; author?: string }): VNode {
  const { texts } = useSetup();
  const { reasoning, text, files = [], sources = [] } = round;
  return (
    <>
      {author && (
        <p class="author" part="author">
          <bdi>{author}</bdi>
        </p>
      )}
      {reasoning && (
        <details class="aside">
          <summary>
            {texts.reasoning}
            <Icon name="chevron" />
          </summary>
          <p dir="auto">{reasoning}</p>
        </details>
      )}
      {text.trim() && (
        <div class={`reply ${round.reply}`} part="reply" dir="auto">
          {!author && <Speaker name={texts.heading} />}
          <Markdown text={text} isUnfinished={round.reply !== "whole"} />
        </div>
      )}
      {files.map(({ url, mediaType }) => (
        <Attachment
          link={url}
          name={mediaType.startsWith("image") ? texts.image : texts.file}
          isImage={mediaType.startsWith("image")}
        />
      ))}
      {sources.length > 0 && <Sources sources={sources} />}
      <Calls calls={round.calls} />
    </>
  );
}

/** Shows that work goes on whenever nothing else on the screen does. */
export function Activity({ run, stopping }: { run?: RunView; stopping: boolean }): VNode | null {
  const { texts } = useSetup();
  const round = run?.rounds.at(-1);
  const writing = round?.parts?.at(-1)?.kind === "text";
  if (!stopping && (writing || run?.live || round?.calls.some(isOpen))) return null;
  const label = stopping ? texts.stopping : round?.thinking && texts.thinking;
  return (
    <p class="activity">
      <span class="dots">
        <i />
        <i />
        <i />
      </span>
      {label ? <bdi>{label}</bdi> : <span class="hidden">{texts.working}</span>}
    </p>
  );
}
