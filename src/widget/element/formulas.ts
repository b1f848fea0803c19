// Maths is taken out of a reply before it is read as Markdown, to which TeX's `*`, `_`, `|` and `\` mean other things.

export interface Formula {
  /** As it was written, with its delimiters. */
  source: string;
  /** `undefined` while the closing delimiter has yet to come. */
  tex: string | undefined;
  isBlock: boolean;
}

/** What stands in for a formula: its index, between two characters that Unicode keeps out of ordinary text. */
export const PLACEHOLDER: RegExp = /\ufdd0(\d+)\ufdd1/g;

const CANDIDATES = new RegExp(
  [
    // Code, addresses and escapes come first, so that no delimiter is found inside them.
    /(?<fence>```+|~~~+)[^]*?(?:\k<fence>|$)|(?<ticks>``?).+?\k<ticks>|https?:\/\/[!-~]+|\\[\\$`]/,
    /\\\((?<round>(?:.|\n(?!\n)){1,2000}?)(?:\\\)|(?<openRound>$))/,
    /\\\[(?<square>[^]{1,4000}?)(?:\\\]|(?<openSquare>$))/,
    /(?<bare>\\begin\{(?<name>\w+\*?)\}[^]{1,4000}?\\end\{\k<name>\})/,
    /(?<!\$)\$\$(?<double>(?:\\[^]|[^$\\]){1,4000})(?:\$\$(?![$\d])|(?<openDouble>\$?$))/,
    // As in Pandoc, no space may be inside either dollar sign, and no digit after the second.
    /(?<![\w$])\$(?!\s)(?<single>(?:\\.|[^$\\\n`]){1,500})(?<![\s([*])\$(?![\w$])/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "g",
);

const TEX_SIGN = /\\[a-z]|[_^=]/i;
/** Words with spaces between them, a script that has no spaces, a table's cells, or no letter or digit at all. */
const PROSE = /^(?=[^]*\s)[^]*\p{L}{2}|[\u3000-\ud7af]|\s\|\s|^[^\p{L}\d]*$/u;

/** Replaces each formula with a placeholder. In an unfinished text, the last one may lack its end. */
export function extractFormulas(text: string, isUnfinished: boolean): { text: string; formulas: Formula[] } {
  const formulas: Formula[] = [];
  const rest = text.replace(/[\ufdd0\ufdd1]/g, "\ufffd").replace(CANDIDATES, (source: string, ...more: unknown[]) => {
    const [at, whole, found] = more.slice(-3) as [number, string, Record<string, string | undefined>];
    const { round, square, bare, double, single } = found;
    const tex = round ?? square ?? bare ?? double ?? single;
    const isOpen = (found.openRound ?? found.openSquare ?? found.openDouble) !== undefined;
    if (tex === undefined || (isOpen && !isUnfinished)) return source;
    // Brackets may only be escaped, as in "\[1\]", and dollar signs may be prices.
    const isAlone = /(^|\n)[ >]*$/.test(whole.slice(0, at)) && /^ *(\n|$)/.test(whole.slice(at + source.length));
    const isPlain = square ? !isAlone && !/[+*/<>]/.test(tex) : !round && PROSE.test(tex);
    if (isPlain && !TEX_SIGN.test(tex)) return source;
    // In a quotation, each line has the quotation's mark.
    const unquoted = /(^|\n) *>.*$/.test(whole.slice(0, at)) ? tex.replace(/\n[ >]+/g, "\n") : tex;
    formulas.push({ source, tex: isOpen ? undefined : unquoted, isBlock: !round && !single });
    return `\ufdd0${formulas.length - 1}\ufdd1`;
  });
  return { text: rest, formulas };
}
