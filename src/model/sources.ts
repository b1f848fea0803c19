import { dig } from "../protocol/json.ts";
import type { Citation, Source } from "../protocol/shapes/round.ts";
import type { SourcePart } from "./draft.ts";
import { citedPassage } from "./providers/anthropic.ts";
import { asString } from "./values.ts";

/** A reply's sources, each once. A page comes as a search's result, often untitled, and again with each citation. */
export class SourceList {
  readonly #known = new Map<string, Source>();

  /** Returns the source if it is new. Otherwise, what the part adds goes into the one that was returned before. */
  add(part: SourcePart): ({ type: "source" } & Source) | undefined {
    const read = (field: string): string | undefined => asString(dig(part, field));
    const title = read("title");
    const found =
      part.sourceType === "url"
        ? { url: read("url"), title }
        : { title, filename: read("filename"), mediaType: read("mediaType") };
    const source = { type: "source" as const, ...found };
    const key = found.url ?? JSON.stringify([title, found.filename]);
    const known = this.#known.get(key) ?? source;
    this.#known.set(key, known);
    known.title ||= title;
    addCitation(known, part);
    return known === source ? source : undefined;
  }
}

function addCitation(source: Source, { citedText, providerMetadata }: SourcePart): void {
  const passage = citedPassage(providerMetadata);
  const citation = { ...passage, text: asString(citedText) ?? passage.text };
  const isSame = ({ text, startPage }: Citation): boolean => text === citation.text && startPage === citation.startPage;
  if ((citation.text || citation.startPage !== undefined) && !source.citations?.some(isSame)) {
    (source.citations ??= []).push(citation);
  }
}
