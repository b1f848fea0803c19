// Messages as a client may append them. They are read in every form that the AI SDK gives, and stored in one.
import { Time } from "./time.ts";
import type { ModelMessage } from "@ai-sdk/provider-utils";
import * as z from "zod";
import type { MessageFields, Note } from "./history.ts";
import { Metadata, SentData, SentInput } from "./sent-input.ts";
import { AnyJson, Id } from "./shapes/basics.ts";

/** The body of `POST /messages`. */
export type MessagesBody = {
  /**
   * The messages, oldest first. They are taken or refused together. Each tool call needs its result straight after it.
   * A `system` message is stored as a note.
   */
  messages: (MessageFields & (ModelMessage | Note))[];
};

const providerOptions = z.record(z.string(), z.record(z.string(), AnyJson)).optional();
const mediaType = z.string().max(200);
const Text = z.object({ type: z.literal("text"), text: z.string(), providerOptions });
const File = z.object({
  type: z.literal("file"),
  data: SentData,
  mediaType,
  filename: z.string().optional(),
  providerOptions,
});

/** The AI SDK's older names for a file in a tool's result. */
const OlderFile = z
  .object({
    type: z.enum(["file-data", "file-url", "image-data", "image-url", "media"]),
    data: z.string().optional(),
    url: z.string().optional(),
    mediaType: mediaType.default("image/*"),
    filename: z.string().optional(),
  })
  .transform(({ data, url, mediaType, filename }) => ({
    type: "file" as const,
    data: data ?? url ?? "",
    mediaType,
    filename,
  }));

const Output = z.discriminatedUnion("type", [
  z.object({ type: z.enum(["text", "error-text"]), value: z.string() }),
  z.object({ type: z.enum(["json", "error-json"]), value: AnyJson.default(null) }),
  z.object({ type: z.literal("execution-denied"), reason: z.string().optional() }),
  z.object({ type: z.literal("content"), value: z.array(z.discriminatedUnion("type", [Text, File, OlderFile])) }),
]);

const call = { toolCallId: z.string().min(1).max(1000), toolName: z.string().min(1).max(200), providerOptions };
const ToolResult = z.object({ type: z.literal("tool-result"), ...call, output: Output });
/** An approval that was asked for or given elsewhere says nothing that the call's result does not. */
const Approval = z.object({ type: z.enum(["tool-approval-request", "tool-approval-response"]) });

const AssistantPart = z.discriminatedUnion("type", [
  Text,
  File,
  ToolResult,
  Approval,
  z.object({
    type: z.literal("tool-call"),
    ...call,
    input: AnyJson.default({}),
    providerExecuted: z.boolean().optional(),
  }),
  z.object({ type: z.literal("reasoning"), text: z.string(), providerOptions }),
  z.object({ type: z.literal("reasoning-file"), data: SentData, mediaType, providerOptions }),
  z.object({ type: z.literal("custom"), kind: z.templateLiteral([z.string(), ".", z.string()]), providerOptions }),
]);

function withoutApprovals<Part extends { type: string }>(parts: Part[]): Exclude<Part, z.output<typeof Approval>>[] {
  return parts.filter(
    (part): part is Exclude<Part, z.output<typeof Approval>> => !part.type.startsWith("tool-approval"),
  );
}

const fields = {
  id: Id.optional(),
  author: z
    .string()
    .regex(/^[^\p{Cc}\p{Cs}]{1,200}$/u, "Expected 1 to 200 characters, with no control character")
    .optional(),
  at: Time.optional(),
  metadata: Metadata.optional(),
  providerOptions,
};
const NotBlank = z.string().regex(/\S/, "Must not be empty");
const TEXT_OR_PARTS = "Expected a string or an array of content parts";

const SentMessage = z
  .discriminatedUnion("role", [
    z.strictObject({
      role: z.literal("user"),
      content: SentInput.refine((content) => typeof content !== "string" || !!content.trim(), "Must not be empty"),
      ...fields,
    }),
    z.strictObject({
      role: z.literal("assistant"),
      content: z.union([NotBlank, z.array(AssistantPart).transform(withoutApprovals)], TEXT_OR_PARTS),
      ...fields,
    }),
    z.strictObject({
      role: z.literal("tool"),
      content: z.array(z.discriminatedUnion("type", [ToolResult, Approval])).transform(withoutApprovals),
      ...fields,
    }),
    z.strictObject({
      role: z.literal("note"),
      content: z.union([NotBlank, z.array(z.discriminatedUnion("type", [Text, File]))], TEXT_OR_PARTS),
      ...fields,
    }),
    z.strictObject({
      role: z.literal("system"),
      // The AI SDK gives an empty string for a system message with no text.
      content: z.union([z.string().transform((text) => (text.trim() ? text : [])), z.array(Text)], TEXT_OR_PARTS),
      ...fields,
    }),
  ])
  .transform(({ providerOptions: _options, ...message }) =>
    message.role === "system" ? { ...message, role: "note" as const } : message,
  );

export const MessagesBody = z.strictObject({ messages: z.array(SentMessage).min(1, "Expected at least one message") });
