import { Lexer, type Token, Tokenizer, type TokenizerExtensionFunction, type Tokens } from "marked";

const CJK = /[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{scx=Hangul}\u3000-\u303f\uff00-\uffef]/u;
const STARRED = /^(\*\*?)(?!\s)([^*\n]+)(?<!\s)\1(?!\*)/;
const STRUCK = /^(~~)(?!\s)([^~\n]+)(?<!\s)~~(?!~)/;

const NOTE = /^ {0,3}\[\^([^\s\]]+)\]:[ \t]*(.*(?:\n+ {2,}\S.*)*)\n*/;

/** What models write beyond the lexer's own Markdown. */
export type ExtraToken =
  | { type: "note"; raw: string; label: string; text: string; tokens: Token[] }
  | { type: "noteMark"; raw: string; label: string }
  | { type: "sub" | "sup"; raw: string; tokens: Token[] };

const note: TokenizerExtensionFunction = function (source): ExtraToken | undefined {
  const [raw, label = "", body = ""] = NOTE.exec(source) ?? [];
  const text = body.replace(/\n +/g, "\n");
  return raw ? { type: "note", raw, label, text, tokens: this.lexer.inline(text) } : undefined;
};

const inline: TokenizerExtensionFunction = function (source): ExtraToken | undefined {
  const [raw, label, tag, text = ""] = /^(?:\[\^([^\s\]]+)\](?!\()|<(su[bp])>([^<\n]+)<\/\2>)/.exec(source) ?? [];
  if (!raw) return undefined;
  if (label) return { type: "noteMark", raw, label };
  return { type: tag as "sub" | "sup", raw, tokens: this.lexer.inlineTokens(text) };
};

/** GitHub's Markdown, less the rules that garble or hide ordinary prose. */
class ProseTokenizer extends Tokenizer {
  readonly #text: string;

  constructor(text: string) {
    super();
    this.#text = text.toLowerCase();
  }

  /** A definition is not shown, so a line such as "[1]: returns.pdf" is one only if it makes a link elsewhere. */
  override def(source: string): Tokens.Def | undefined {
    const found = super.def(source);
    if (!found || !/^(https?:|mailto:|tel:|\/)/i.test(found.href)) return undefined;
    const label = found.raw.slice(found.raw.indexOf("["), found.raw.indexOf("]:") + 1).toLowerCase();
    return this.#text.indexOf(label) < this.#text.lastIndexOf(label) ? found : undefined;
  }

  override html(source: string): Tokens.HTML | undefined {
    // As a block of HTML, a line break would take the lines after it along.
    return /^ *<br\b/i.test(source) ? undefined : super.html(source);
  }

  override emStrong(source: string, masked: string, before = ""): Tokens.Em | Tokens.Strong | undefined {
    const span = this.#besideCjk(STARRED, source, masked, before);
    if (!span) return super.emStrong(source, masked, before);
    return source.startsWith("**") ? { type: "strong", ...span } : { type: "em", ...span };
  }

  override del(source: string, masked: string, before = ""): Tokens.Del | undefined {
    // A single tilde is a range or "about", as in "3~5 days".
    if (!source.startsWith("~~")) return undefined;
    const span = this.#besideCjk(STRUCK, source, masked, before);
    return span ? { type: "del", ...span } : super.del(source, masked, before);
  }

  /** CommonMark wants a space outside a mark that has punctuation inside it, and these scripts put none there. */
  #besideCjk(pattern: RegExp, source: string, masked: string, before: string): Omit<Tokens.Em, "type"> | undefined {
    // Code, links and escapes are blanked in `masked`, so a mark inside one closes nothing.
    const [whole, mark] = pattern.exec(masked.slice(-source.length)) ?? [];
    if (!whole || !mark || before === mark[0]) return undefined;
    const raw = source.slice(0, whole.length);
    const text = raw.slice(mark.length, -mark.length);
    if (!CJK.test(before + text.charAt(0) + text.slice(-1) + source.charAt(raw.length))) return undefined;
    return { raw, text, tokens: this.lexer.inlineTokens(text) };
  }
}

export function lex(text: string): Token[] {
  // A note may follow a paragraph with no empty line between them.
  const startBlock = text.includes("\n[^") ? [(source: string) => source.search(/\n\[\^[^\s\]]+\]:/)] : undefined;
  const extensions = { block: [note], inline: [inline], startBlock, renderers: {}, childTokens: {} };
  return Lexer.lex(text, { gfm: true, breaks: true, tokenizer: new ProseTokenizer(text), extensions });
}
