// Encodes a run as AG-UI events, leaving out what the client's messages already hold.
import * as z from "zod";
import type { Grant } from "../../access/grant.ts";
import { sameJson } from "../../protocol/json.ts";
import type { Call } from "../../protocol/shapes/call.ts";
import type { AgentResult } from "../../protocol/shapes/result.ts";
import { inputShownIn, replyIdOf, resultMessage, toolCall, userMessage } from "./ag-ui-messages.ts";
import { Approval, type AgUiMessage } from "./ag-ui-schemas.ts";
import type { ChatEvent, ChatEncoder, TextKind } from "./chat-events.ts";
import { awaitedOperation, flattenCalls, isOpen } from "../../protocol/calls.ts";
import { inputOf } from "./calls.ts";

const PREFIX = { text: "TEXT_MESSAGE", reasoning: "REASONING_MESSAGE" };
const ROLE = { text: "assistant", reasoning: "reasoning" };

export interface AgUiStream {
  /** The request's `threadId` and `runId`. */
  ids: object;
  /** The client's messages. */
  messages: AgUiMessage[];
  /** The client is first sent those messages in place of its own. */
  replacesList?: boolean;
  /** Calls of earlier runs, whose results the client may lack or have wrong. */
  earlierCalls?: Call[];
  /** The run that the stream starts with, if that is ahead of the one that was asked for. */
  firstRunId?: string;
}

export function agUiEncoder(grant: Grant, lastRunId: string, stream: AgUiStream): ChatEncoder {
  const { ids, replacesList, earlierCalls = [] } = stream;
  let runId = stream.firstRunId ?? lastRunId;
  // A mirror of the client's messages, because AG-UI can retract text only with a snapshot of them all.
  const messages = new Map(stream.messages.map((message) => [message.id, message]));
  const announced = new Set<string>();
  const isNew = (event: string): boolean => !announced.has(event) && !!announced.add(event);
  let open: { kind: TextKind; messageId: string } | undefined;

  const idOf = (round: number, kind: TextKind): string => replyIdOf(runId, round, kind);
  const snapshot = (): object => ({ type: "MESSAGES_SNAPSHOT", messages: structuredClone([...messages.values()]) });

  function messageOf(round: number, kind: TextKind): AgUiMessage {
    const id = idOf(round, kind);
    const message = messages.get(id) ?? { id, role: ROLE[kind] };
    messages.set(id, message);
    return message;
  }

  function close(): object[] {
    if (!open) return [];
    const { kind, messageId } = open;
    open = undefined;
    const ends = [`${PREFIX[kind]}_END`, ...(kind === "reasoning" ? ["REASONING_END"] : [])];
    return ends.map((type) => ({ type, messageId }));
  }

  function write({ round, kind, offset, text }: ChatEvent & { type: "wrote" }): object[] {
    const message = messageOf(round, kind);
    const { id: messageId } = message;
    const content = typeof message.content === "string" ? message.content : "";
    const known = content.slice(offset);
    if (known.startsWith(text)) return [];
    message.content = content.slice(0, offset) + text;
    if (!text.startsWith(known)) return [...close(), snapshot()];
    const span = kind === "reasoning" ? [{ type: "REASONING_START", messageId }] : [];
    const start = { type: `${PREFIX[kind]}_START`, messageId, role: ROLE[kind] };
    const opening = open?.messageId === messageId ? [] : [...close(), ...span, start];
    open = { kind, messageId };
    return [...opening, { type: `${PREFIX[kind]}_CONTENT`, messageId, delta: text.slice(known.length) }];
  }

  function callEvents(round: number, call: Call): object[] {
    const { id: toolCallId, tool } = call;
    const message = messageOf(round, "text");
    const shown = message.toolCalls?.find(({ id }) => id === toolCallId);
    if (shown) {
      if (call.input === undefined || sameJson(inputShownIn(shown), inputOf(call))) return [];
      // An approver has replaced the input, and only a snapshot can change a call's arguments.
      Object.assign(shown, toolCall(toolCallId, tool, inputOf(call)));
      return [...close(), snapshot()];
    }
    const delta = JSON.stringify(inputOf(call));
    (message.toolCalls ??= []).push(toolCall(toolCallId, tool, inputOf(call)));
    return [
      { type: "TOOL_CALL_START", toolCallId, toolCallName: tool, parentMessageId: message.id },
      { type: "TOOL_CALL_ARGS", toolCallId, delta },
      { type: "TOOL_CALL_END", toolCallId },
    ];
  }

  /** Some front ends put a decision in a tool message of their own, which has to give way to the real result. */
  function resultEvents(call: Call): object[] {
    if (isOpen(call)) return [];
    const { id: messageId, ...result } = resultMessage(call);
    const copies = [...messages.values()].filter(({ toolCallId }) => toolCallId === call.id);
    const isRight = ({ content, error }: AgUiMessage): boolean =>
      content === result.content || (!!call.client && !!error && error === call.error);
    if (copies.length && copies.every(isRight)) return [];
    for (const { id } of copies) messages.delete(id);
    const retraction = copies.length ? [...close(), snapshot()] : [];
    messages.set(messageId, { id: messageId, ...result });
    return [...retraction, { type: "TOOL_CALL_RESULT", messageId, ...result }];
  }

  function encode(event: ChatEvent): object[] {
    switch (event.type) {
      case "round":
      case "replied":
        return close();
      case "steered":
        if (messages.has(event.runId)) return [];
        messages.set(event.runId, userMessage(event.runId, event.input, event.metadata));
        return [...close(), snapshot()];
      case "retracted":
        for (const kind of ["reasoning", "text"] as const) {
          if (messages.has(idOf(event.round, kind))) messageOf(event.round, kind).content = "";
        }
        return [...close(), snapshot()];
      case "wrote":
        return write(event);
      case "call": {
        const { id: toolCallId, progress } = event.call;
        const hasProgress = progress !== undefined && isOpen(event.call);
        const custom = hasProgress ? [{ type: "CUSTOM", name: "call.progress", value: { toolCallId, progress } }] : [];
        return [
          ...callEvents(event.round, event.call),
          ...custom,
          ...backgroundEvents(grant, [event.call]).filter((each) => isNew(JSON.stringify(each))),
          ...(event.stateChanged ? resultEvents(event.call) : []),
        ];
      }
      case "paused":
        return [{ type: "RUN_FINISHED", ...ids, outcome: pauseOutcome(event.calls) }];
      case "ended":
        return [...close(), finalEvent(event.result, ids)];
      case "next":
        runId = event.runId;
        return close();
      case "lost":
        return [{ type: "RUN_ERROR", code: "stream_ended", message: event.message }];
    }
  }

  return {
    encode,
    opening: [
      { type: "RUN_STARTED", ...ids },
      ...(replacesList ? [snapshot()] : []),
      ...earlierCalls.flatMap(resultEvents),
    ],
    // A user who may stop runs has moved on from those ahead, and the session does not let them wait.
    canAnswer: (call) =>
      (runId === lastRunId || !grant.scopes.includes("stop")) && awaitedOperation(grant.scopes, call),
  };
}

/** An open background call is no interrupt, since a client could send no message until it had answered that. */
export function backgroundEvents(grant: Grant, calls: Call[]): object[] {
  return flattenCalls(calls.filter(({ background }) => background))
    .filter(isOpen)
    .map((call) => {
      const { id: toolCallId, status, question } = call;
      const value = { toolCallId, status, awaits: awaitedOperation(grant.scopes, call), question };
      return { type: "CUSTOM", name: "call.background", value };
    });
}

/** A front end's own tools are not interrupts: it answers them with tool messages. */
function pauseOutcome(calls: Call[]): object {
  const interrupts = calls.flatMap(({ id, client, question }): object | never[] => {
    if (client) return [];
    if (question !== undefined) return { id, toolCallId: id, reason: "input_required", metadata: { question } };
    return { id, toolCallId: id, reason: "tool_call", responseSchema: z.toJSONSchema(Approval, { io: "input" }) };
  });
  if (interrupts.length) return { type: "interrupt", interrupts };
  return { type: "success", pendingToolCallIds: calls.map(({ id }) => id) };
}

function finalEvent({ runId, stopReason, text, error, usage, handedOff }: AgentResult, ids: object): object {
  if (error) return { type: "RUN_ERROR", ...error };
  const { inputTokens, outputTokens } = usage;
  const finished = { type: "RUN_FINISHED", ...ids, usage: [{ inputTokens, outputTokens }] };
  if (stopReason === "cancelled") return { ...finished, outcome: { type: "cancelled" } };
  return { ...finished, outcome: { type: "success" }, result: { runId, stopReason, text, handedOff } };
}
