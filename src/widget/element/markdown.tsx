import type { MarkedToken, Token, Tokens } from "marked";
import { type ComponentChildren, h, type VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { type Setup, useSetup } from "./context.ts";
import { decode } from "./entities.ts";
import { extractFormulas, type Formula, PLACEHOLDER } from "./formulas.ts";
import { IconButton } from "./icons.tsx";
import { type ExtraToken, lex } from "./lexer.ts";
import { Maths } from "./maths.tsx";
import { TEXTS } from "./texts.ts";
import { complete } from "./unfinished.ts";

/**
 * Tokens become elements directly, and no string is ever parsed as HTML. So markup in the text can only show as text,
 * and a selection survives while the reply streams.
 */
export function Markdown({ text, isUnfinished = false }: { text: string; isUnfinished?: boolean }): VNode {
  return useMemo(() => <div class="markdown">{parse(text, isUnfinished)}</div>, [text, isUnfinished]);
}

/** The console draws replies too, with no widget around them. */
function useSettings(): Pick<Setup, "texts" | "imageOrigins"> {
  return (useSetup() as Setup | undefined) ?? { texts: TEXTS, imageOrigins: [] };
}

type AnyToken = MarkedToken | ExtraToken;

/** What a token needs to know of the reply that it is in. */
interface Scope {
  depth: number;
  formulas: Formula[];
  /** The text of each footnote, by its label. */
  notes: Map<string, string>;
}

function parse(source: string, isUnfinished: boolean): ComponentChildren {
  try {
    const { text, formulas } = extractFormulas(source, isUnfinished);
    const tokens = lex(isUnfinished ? complete(text) : text);
    const notes = (tokens as AnyToken[]).filter((token) => token.type === "note");
    return nodes(tokens, { depth: 0, formulas, notes: new Map(notes.map((note) => [note.label, note.text])) });
  } catch {
    // Thousands of nested quotes or lists overflow the stack.
    return <p class="plain">{source}</p>;
  }
}

const MAX_DEPTH = 24;

function nodes(tokens: Token[], scope: Scope): ComponentChildren {
  const inner = { ...scope, depth: scope.depth + 1 };
  return (tokens as AnyToken[]).map((token, index) => {
    if (token.type === "br" && endsInBlockFormula(tokens[index - 1], scope)) return null;
    return scope.depth > MAX_DEPTH ? literal(token.raw, scope) : node(token, inner);
  });
}

/** Such a formula ends its line itself, so a break after it would leave an empty one. */
function endsInBlockFormula(token: Token | undefined, { formulas }: Scope): boolean {
  const [index, after] = token?.raw.split(PLACEHOLDER).slice(-2) ?? [];
  return after === "" && formulas[Number(index)]!.isBlock;
}

function node(token: AnyToken, scope: Scope): ComponentChildren {
  switch (token.type) {
    case "paragraph":
      return <p>{nodes(token.tokens, scope)}</p>;
    case "heading":
      // The page and the widget's own title have the levels above.
      return h(token.depth > 2 ? "h4" : "h3", null, nodes(token.tokens, scope));
    case "strong":
    case "em":
    case "del":
    case "sub":
    case "sup":
    case "blockquote":
      return h(token.type, null, nodes(token.tokens, scope));
    case "br":
    case "hr":
      return h(token.type, null);
    case "list": {
      const items = token.items.map((item) => <li>{nodes(item.tokens, scope)}</li>);
      return token.ordered ? <ol start={Number(token.start)}>{items}</ol> : <ul>{items}</ul>;
    }
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "table":
      return table(token, scope);
    case "code": {
      const code = literal(token.text, scope);
      return token.lang === "math" ? <Maths source={code} tex={code} isBlock /> : <CodeBlock code={code} />;
    }
    case "codespan":
      return <code dir="ltr">{literal(token.text, scope)}</code>;
    case "link": {
      const href = literal(token.autolink ? token.href : decode(token.href), scope);
      return <Link href={href}>{nodes(token.tokens, scope)}</Link>;
    }
    case "image":
      return <Picture src={literal(decode(token.href), scope)} alt={literal(decode(token.text), scope)} />;
    case "note":
      return (
        <p class="note">
          <sup>{token.label}</sup> {nodes(token.tokens, scope)}
        </p>
      );
    case "noteMark": {
      const note = scope.notes.get(token.label);
      // A number's note may be yet to come. Anything else without one, such as "[^a-z]", is not a mark.
      if (note === undefined && !/^\d+$/.test(token.label)) return literal(token.raw, scope);
      return <sup title={note && literal(note, scope)}>[{token.label}]</sup>;
    }
    case "text":
      return token.tokens ? nodes(token.tokens, scope) : withMaths(token.text, scope);
    case "escape":
      return token.text;
    case "html":
      if (/^<br *\/?>$/i.test(token.raw)) return <br />;
      return token.block ? <p class="plain">{literal(token.raw.trimEnd(), scope)}</p> : literal(token.raw, scope);
    default:
      return null;
  }
}

function withMaths(text: string, { formulas }: Scope): ComponentChildren {
  return text
    .split(PLACEHOLDER)
    .map((piece, index) => (index % 2 ? <Maths {...formulas[Number(piece)]!} /> : decode(piece)));
}

/** The text as it was written, for the places where maths is not drawn. */
function literal(text: string, { formulas }: Scope): string {
  return text.replace(PLACEHOLDER, (_, index: string) => formulas[Number(index)]!.source);
}

function table({ header, rows }: Tokens.Table, scope: Scope): VNode {
  const row = (cells: Tokens.TableCell[]): VNode => (
    <tr>{cells.map((cell) => h(cell.header ? "th" : "td", { class: cell.align }, nodes(cell.tokens, scope)))}</tr>
  );
  return (
    <div class="table" tabIndex={0}>
      <table>
        <thead>{row(header)}</thead>
        <tbody>{rows.map(row)}</tbody>
      </table>
    </div>
  );
}

function CodeBlock({ code }: { code: string }): VNode {
  const { texts } = useSettings();
  const [copied, setCopied] = useState(false);
  async function copy(): Promise<void> {
    await navigator.clipboard.writeText(code);
    setCopied(true);
    setTimeout(() => setCopied(false), 1500);
  }
  return (
    <div class="code" dir="ltr">
      <pre tabIndex={0}>{code}</pre>
      {isSecureContext && (
        <IconButton
          icon={copied ? "check" : "copy"}
          label={copied ? texts.copied : texts.copy}
          onClick={() => void copy().catch(() => {})}
        />
      )}
    </div>
  );
}

function safeUrl(href: string): URL | undefined {
  const url = URL.canParse(href, document.baseURI) ? new URL(href, document.baseURI) : undefined;
  return url && /^(https?|mailto|tel):$/.test(url.protocol) ? url : undefined;
}

/**
 * Any other scheme than http(s), mailto and tel leaves only the text. So does an address such as "returns.pdf" or
 * "#top", which would lead somewhere else from each page that the chat is on.
 */
export function Link({ href, children }: { href: string; children: ComponentChildren }): VNode {
  const address = href.replace(/^www\./i, "https://$&");
  const url = /^(\w+:|\/)/.test(address) && safeUrl(address);
  if (!url) return <>{children}</>;
  return (
    <a href={url.href} target="_blank" rel="noopener noreferrer nofollow">
      {children}
    </a>
  );
}

/** Loading an image tells its host whatever the model put in the address, so by default it is only a link. */
function Picture({ src, alt }: { src: string; alt: string }): VNode {
  const { imageOrigins, texts } = useSettings();
  const url = safeUrl(src);
  if (!url || !imageOrigins.includes(url.origin)) return <Link href={src}>{alt || texts.image}</Link>;
  return <img src={url.href} alt={alt} loading="lazy" referrerpolicy="no-referrer" />;
}
