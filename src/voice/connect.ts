// The work of a voice conversation: one connection to the provider, from its signal to the event that ends it.
import type { JSONSchema7, LanguageModelV4FunctionTool } from "@ai-sdk/provider";
import { tokensIn } from "../core/window/size.ts";
import type { VoiceEvent } from "../core/outcomes.ts";
import type { ActiveRun } from "../core/runs/records.ts";
import { portableSchema } from "../model/schema/portable.ts";
import { SAMPLE_RATE } from "../protocol/live.ts";
import { AgentFailure } from "../work/agents.ts";
import type { WorkContext } from "../work/context.ts";
import { instructionsAndTools } from "../work/prepare.ts";
import { hasRoomForReply } from "./budget.ts";
import type { ConversationContext } from "./context.ts";
import { ConnectionRefused, dropped, whyUnfit } from "./failures.ts";
import { isGoogle, withActivityDetection } from "./google.ts";
import { settingsOf } from "./option.ts";
import { openProviderSocket, type SessionConfig } from "./provider-socket.ts";
import { recap, recapHolds } from "./recap.ts";
import { TurnTaking } from "./turn-taking.ts";

type RealtimeTool = NonNullable<SessionConfig["tools"]>[number];

const PCM = { type: "audio/pcm", rate: SAMPLE_RATE };

export async function connect(
  ctx: WorkContext,
  conversation: ConversationContext,
  { run, key }: { run: ActiveRun; key: string },
  workSignal: AbortSignal,
): Promise<VoiceEvent> {
  const { agent } = conversation.limits;
  const { model, config: chosen } = settingsOf(agent);
  const unfit = whyUnfit(model);
  if (unfit) return dropped(model, new ConnectionRefused(unfit));
  const { instructions, tools: toolSet } = await instructionsAndTools(ctx, agent, run, workSignal);
  const { byName: tools, specs } = toolSet;
  const { turnDetection = { type: "server-vad" }, inputAudioTranscription = {} } = chosen;
  const history = recap(ctx, run, model, tokensIn([instructions, specs]));
  conversation.client.dropWaitingText((text) => recapHolds(history, text));
  const common: SessionConfig = {
    outputModalities: ["audio"],
    outputAudioTranscription: {},
    ...chosen,
    inputAudioTranscription,
    // The AI SDK documents `null` as off, but its adapters then leave the provider's detection on.
    turnDetection: turnDetection || { type: "disabled" },
    instructions: [instructions, history].filter(Boolean).join("\n\n"),
    inputAudioFormat: PCM,
    outputAudioFormat: PCM,
    tools: specs.filter((tool) => tool.type === "function").map(realtimeTool),
  };
  const config = isGoogle(model) ? withActivityDetection(common) : common;

  const first = { modelId: model.modelId, tokens: tokensIn(config) };
  if (!(await hasRoomForReply(ctx, agent, first, workSignal))) return { kind: "over", stopReason: "budget" };

  const controller = new AbortController();
  const { signal } = controller;
  const ended = Promise.withResolvers<VoiceEvent>();
  const report = (event: VoiceEvent): void => ctx.dispatch({ type: "voice", key, event });
  const end = (event: VoiceEvent): void => {
    ended.resolve(event);
    controller.abort();
  };
  const fail = (error: unknown): void => {
    // This is no failure of the provider's, and a new connection would only wait for the directory a second time.
    if (error instanceof AgentFailure && error.code === "directory_unavailable") ended.reject(error);
    end(dropped(model, error));
  };
  workSignal.throwIfAborted();
  workSignal.addEventListener("abort", () => fail(workSignal.reason));

  const turns = new TurnTaking({ ctx, conversation, run, model, config, tools, signal, report, end, fail });
  openProviderSocket(model, { receive: (events) => turns.receive(events), fail }, signal).then((socket) => {
    turns.opened(socket);
    socket.send({ type: model.capabilities?.startup ?? "session-update", config });
  }, fail);
  return ended.promise;
}

/** A provider refuses the whole setup over one schema. A call is not translated back, so its input is never wrapped. */
function realtimeTool({ type, name, description, inputSchema }: LanguageModelV4FunctionTool): RealtimeTool {
  const { schema, isWrapped } = portableSchema(inputSchema);
  return { type, name, description, parameters: isWrapped ? inputSchema : (schema as JSONSchema7) };
}
