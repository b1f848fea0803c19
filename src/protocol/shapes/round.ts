import * as z from "zod";
import { schemaFor } from "../schema-for.ts";
import { Usage } from "./usage.ts";
import { Call } from "./call.ts";

/** A passage of a source that a reply rests on. */
export type Citation = {
  /** The words that are quoted. */
  text?: string;
  /** The passage's first page in a PDF, counted from 1. */
  startPage?: number;
  /** The passage's last page. */
  endPage?: number;
};

/** A page or document that a reply cites. */
export type Source = {
  /** The page's address. A document has none. */
  url?: string;
  /** Its title, if the provider gave one. */
  title?: string;
  /** A document's file name, if it has one. */
  filename?: string;
  /** A document's media type. */
  mediaType?: string;
  /** The passages that the reply cites, if the provider names them. */
  citations?: Citation[];
};
export const Source: z.ZodType<Source, Source> = schemaFor<Source>()(
  z.object({
    url: z.string().optional(),
    title: z.string().optional(),
    filename: z.string().optional(),
    mediaType: z.string().optional(),
    citations: z
      .array(
        z.object({ text: z.string().optional(), startPage: z.number().optional(), endPage: z.number().optional() }),
      )
      .optional(),
  }),
);

/** One reply of the model, with the calls that it made. */
export type Round = {
  /** Its place in the run, counted from 1. */
  number: number;
  /** In a voice conversation, what the user said before this reply. */
  heard?: string;
  /** The reply's text, or "" if it has none. */
  text: string;
  /** The reasoning that the model showed. Left out without the `inspect` scope. */
  reasoning?: string;
  /** The pages and documents that the reply cites. */
  sources?: Source[];
  /** The files that the model made, such as images. */
  files?: {
    /** Where to get the file. */
    url: string;
    /** Such as `image/png`. */
    mediaType: string;
  }[];
  /** The reply's tool calls, in the model's order. */
  calls: Call[];
  /** What the request for this reply used. */
  usage: Usage;
  /** The provider's id for the reply. */
  generationId?: string;
  /** The provider's name, as the AI SDK gives it. */
  provider: string;
  /** The model's id. */
  model: string;
  /** Why the model stopped writing, such as `stop`, `tool-calls` or `length`. */
  finishReason: string;
  /** Milliseconds from the request to the reply's first chunk. */
  timeToFirstChunkMs: number;
  /** Milliseconds that the model spent reasoning. */
  reasoningMs?: number;
  /** Milliseconds from the request to the reply's end. */
  durationMs: number;
};
export const Round = schemaFor<Round>()(
  z.object({
    number: z.number(),
    heard: z.string().optional(),
    text: z.string(),
    reasoning: z.string().optional(),
    sources: z.array(Source).optional(),
    files: z.array(z.object({ url: z.string(), mediaType: z.string() })).optional(),
    calls: z.array(Call),
    usage: Usage,
    generationId: z.string().optional(),
    provider: z.string(),
    model: z.string(),
    finishReason: z.string(),
    timeToFirstChunkMs: z.number(),
    reasoningMs: z.number().optional(),
    durationMs: z.number(),
  }),
);
