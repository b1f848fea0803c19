// The work of a live run: one connection to the provider, from its signal to the news that ends it.
import type { VoiceEvent } from "../core/outcomes.ts";
import { dial, LineRefused, type RealtimeModel, type SessionConfig } from "./provider-connection.ts";
import { portableSchema } from "../model/schema/portable.ts";
import { messageOf } from "../protocol/errors.ts";
import { clip } from "../protocol/json.ts";
import { SAMPLE_RATE } from "../protocol/live.ts";
import { isSpent } from "../work/sub-agents.ts";
import type { Converse } from "../work/perform.ts";
import { instructionsAndTools } from "../work/prepare.ts";
import { tokensIn } from "../core/history/size.ts";
import { Conversation } from "./conversation.ts";
import type { CurrentLimits } from "./limits.ts";
import { recap } from "./recap.ts";

export type LiveCall = Omit<Parameters<Converse>[0], "agent"> & {
  model: RealtimeModel;
  config: SessionConfig;
  /** Replaced when the context changes. */
  limits: CurrentLimits;
};

const PCM = { type: "audio/pcm", rate: SAMPLE_RATE };

export async function converse(call: LiveCall): Promise<VoiceEvent> {
  const { ctx, run, model } = call;
  const { agent } = call.limits;
  if (await isSpent(ctx, agent)) return { kind: "over", stopReason: "budget" };
  const { instructions, tools: toolSet } = await instructionsAndTools(ctx, agent, run, call.signal);
  const { byName: catalog, specs: tools } = toolSet;
  const config: SessionConfig = {
    outputModalities: ["audio"],
    turnDetection: { type: "server-vad" },
    inputAudioTranscription: {},
    outputAudioTranscription: {},
    ...call.config,
    instructions: [instructions, recap(ctx, run, model, tokensIn([instructions, tools]))].filter(Boolean).join("\n\n"),
    inputAudioFormat: PCM,
    outputAudioFormat: PCM,
    tools: tools.flatMap((tool) =>
      tool.type === "function"
        ? {
            type: tool.type,
            name: tool.name,
            description: tool.description,
            parameters: parametersOf(tool.inputSchema),
          }
        : [],
    ),
  };

  const connection = new AbortController();
  const ended = Promise.withResolvers<VoiceEvent>();
  const end = (news: VoiceEvent): void => {
    ended.resolve(news);
    connection.abort();
  };
  const failed = (error: unknown): void =>
    end({ kind: "dropped", message: clip(messageOf(error), 2000), fatal: error instanceof LineRefused });
  call.signal.throwIfAborted();
  call.signal.addEventListener("abort", () => failed(call.signal.reason));

  const conversation = new Conversation({
    ...call,
    config,
    signal: connection.signal,
    catalog,
    tokens: tokensIn(config),
    end,
    failed,
  });
  dial(model, { events: (events) => conversation.receive(events), failed }, connection.signal).then((socket) => {
    conversation.socket = socket;
    socket.send({ type: model.capabilities?.startup ?? "session-update", config });
  }, failed);
  return ended.promise;
}

/** A voice call's arguments are not translated back, so a schema is rewritten only where they keep their shape. */
function parametersOf<Schema extends object>(given: Schema): Schema {
  const { schema, isWrapped } = portableSchema(given);
  return isWrapped ? given : (schema as Schema);
}
