// What an AG-UI client sends.
import * as z from "zod";
import { AnyJson, Id } from "../../protocol/shapes/basics.ts";

const Part = z.looseObject({
  type: z.string(),
  source: z.looseObject({ value: z.string(), mimeType: z.string().optional() }).optional(),
});

const AgUiMessage = z.looseObject({
  id: z.string(),
  role: z.string(),
  content: z.union([z.string(), z.array(Part), z.looseObject({})]).nullish(),
  toolCalls: z.array(z.looseObject({ id: z.string() })).nullish(),
});
export type AgUiMessage = z.infer<typeof AgUiMessage>;

const Resume = z.looseObject({
  interruptId: z.string(),
  status: z.enum(["resolved", "cancelled"]),
  payload: AnyJson.optional(),
});
export type Resume = z.infer<typeof Resume>;

/** Its `tools`, `context` and `state` are ignored, because the agent chooses its own. */
export const AgUiBody = z.looseObject({
  threadId: z.string(),
  runId: z.string(),
  messages: z.array(AgUiMessage),
  resume: z.array(Resume).nullish(),
  /** Only `regenerate` and `versionKey` are read. */
  forwardedProps: AnyJson.optional(),
});

/** The forwarded properties that are Belay's. The others are the app's own, so nothing here is refused. */
export const ForwardedProps = z
  .object({ regenerate: z.boolean().catch(false), versionKey: Id.optional().catch(undefined) })
  .catch({ regenerate: false });

/** The payload that resolves an approval's interrupt. */
export const Approval = z.object({
  approved: z.boolean(),
  reason: z.string().optional(),
  editedArgs: AnyJson.optional(),
});
