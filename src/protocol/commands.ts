import * as z from "zod";
import { Refusal } from "./errors.ts";
import { dataOf } from "./file-data.ts";
import { AnyJson, Call, Caller, Id, InputPart, Run, type RunInput, SessionInfo } from "./shapes.ts";

/** The AI SDK's other way to give a file's data. It is stored as the plain one. */
const TaggedData = z.discriminatedUnion("type", [
  z.strictObject({ type: z.literal("data"), data: z.string() }),
  z.strictObject({ type: z.literal("url"), url: z.string() }),
  z.strictObject({ type: z.literal("text"), text: z.string() }),
]);
const [text, image, file] = InputPart.options;
const data = z.union([z.string(), TaggedData.transform(dataOf)], "Expected base64 or a URL");
const SentPart = z.discriminatedUnion("type", [text, image, file.extend({ data })]);
const SentInput = z.union([z.string(), z.array(SentPart)], "Expected a string or an array of content parts");

const isBlank = (input: RunInput): boolean =>
  typeof input === "string" ? !input.trim() : input.every((part) => part.type === "text" && !part.text.trim());

export const SendBody = z.strictObject({
  input: SentInput.refine((input) => !isBlank(input), "Must not be empty"),
  runId: Id.optional(),
  ifBusy: z.enum(["queue", "reject", "interrupt"]).optional(),
  caller: Caller.optional(),
});
export type SendBody = z.input<typeof SendBody>;

export const AbortBody = z.strictObject({
  runId: Id.optional(),
  when: z.enum(["now", "after_round"]).optional(),
  reason: z.string().max(2000).optional(),
});
export type AbortBody = z.input<typeof AbortBody>;

export const DecideBody = z.strictObject({
  decision: z.union([z.boolean(), z.string().max(10_000)], "Expected true, false or a string"),
  input: AnyJson.optional(),
});
export type DecideBody = z.input<typeof DecideBody>;

export const ResultBody = z
  .strictObject({ output: AnyJson.optional(), error: z.string().optional() })
  .refine((body) => (body.output === undefined) !== (body.error === undefined), "Give either output or error");
export type ResultBody = z.input<typeof ResultBody>;

export const AnswerBody = z.strictObject({ answer: AnyJson });
export type AnswerBody = z.input<typeof AnswerBody>;

export const ListQuery = z.strictObject({ before: Id.optional(), limit: z.int().min(1).optional() });
export type ListQuery = z.input<typeof ListQuery>;

export const Scope = z.enum(["read", "send", "stop", "respond", "approve", "inspect", "delete"]);
export type Scope = z.infer<typeof Scope>;

export const TokenBody = z.strictObject({
  sessionId: Id,
  subject: Id.optional(),
  // A token travels in a header and is kept on its socket, and both are small.
  claims: z
    .record(z.string(), AnyJson)
    .refine((claims) => JSON.stringify(claims).length <= 2000, "Must be at most 2000 characters of JSON")
    .optional(),
  scopes: z.array(Scope).max(20).optional(),
  ttlSeconds: z.int().min(1).max(31_622_400).optional(),
});
export type TokenBody = z.input<typeof TokenBody>;

export const IssuedToken = z.object({ token: z.string(), expiresAt: z.string() });
export type IssuedToken = z.infer<typeof IssuedToken>;

const none = z.strictObject({});
const onCall = { callId: Id };
const Runs = z.object({ runs: z.array(Run) });

/** Every verb's arguments and answer, the same over HTTP, WebSocket and RPC. */
export const OPERATIONS = {
  send: { args: SendBody, answer: Run },
  abort: { args: AbortBody, answer: Runs },
  cancelToolCall: { args: z.strictObject(onCall), answer: z.object({ cancelled: z.boolean() }) },
  decide: { args: DecideBody.extend(onCall), answer: Call },
  submitResult: { args: ResultBody.safeExtend(onCall), answer: Call },
  answer: { args: AnswerBody.extend(onCall), answer: Call },
  getRun: { args: z.strictObject({ runId: Id, wait: z.number().min(0).optional() }), answer: Run },
  // `more` marks a page that ended early for its size.
  listRuns: { args: ListQuery, answer: Runs.extend({ more: z.literal(true).optional() }) },
  getCall: { args: z.strictObject(onCall), answer: Call },
  getFile: { args: z.strictObject({ fileId: Id }), answer: z.object({ mediaType: z.string(), base64: z.string() }) },
  getSession: { args: none, answer: SessionInfo },
  setContext: { args: z.strictObject({ context: AnyJson }), answer: z.null() },
  destroy: { args: none, answer: z.null() },
};

export type OperationName = keyof typeof OPERATIONS;
export type Args<V extends OperationName> = z.output<(typeof OPERATIONS)[V]["args"]>;
export type Answer<V extends OperationName> = z.output<(typeof OPERATIONS)[V]["answer"]>;

/** Parses what a client sent, or refuses it with a message that names each wrong field. */
export function validate<Schema extends z.ZodType>(schema: Schema, value: unknown): z.output<Schema> {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  throw new Refusal("invalid_request", explain(parsed.error.issues, []).slice(0, 5).join("; ").slice(0, 1000));
}

function explain(issues: readonly z.core.$ZodIssue[], above: PropertyKey[]): string[] {
  return issues.flatMap((issue) => {
    const path = [...above, ...issue.path];
    // In a union, the branch that got furthest knows which field is wrong.
    const nearest = issue.code === "invalid_union" && issue.errors.find((branch) => branch[0]?.path.length);
    return nearest ? explain(nearest, path) : `${path.join(".") || "body"}: ${issue.message}`;
  });
}
