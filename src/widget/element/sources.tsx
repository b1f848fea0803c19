import type { VNode } from "preact";
import type { Citation, Source } from "../../protocol/shapes/round.ts";
import { useSetup } from "./context.ts";
import { Icon } from "./icons.tsx";
import { Link } from "./markdown.tsx";

/** The pages and documents that a reply cites, with the passages that it rests on. */
export function Sources({ sources }: { sources: Source[] }): VNode {
  const { texts } = useSetup();
  return (
    <details class="aside" part="sources">
      <summary>
        {texts.sources}
        <Icon name="chevron" />
      </summary>
      {sources.map(({ url, title, filename, citations = [] }) => (
        <p dir="auto">
          {url ? <Link href={url}>{title || url}</Link> : title || filename || texts.file}
          {citations.map((citation) => (
            <Passage {...citation} />
          ))}
        </p>
      ))}
    </details>
  );
}

function Passage({ text, startPage, endPage = startPage }: Citation): VNode {
  const { texts } = useSetup();
  const pages = endPage === startPage ? `${startPage}` : `${startPage}–${endPage}`;
  return (
    <span class="passage">
      {text && <q dir="auto">{text.trim()}</q>}{" "}
      {startPage !== undefined && <bdi>{texts.page.replace("{page}", pages)}</bdi>}
    </span>
  );
}
