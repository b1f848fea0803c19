// The script that the widget loads for its first formula.
import temml from "temml";

/** Temml's style sheet, put here by the build. */
declare const STYLES: string;

const sheet = new CSSStyleSheet();
sheet.replaceSync(STYLES);

interface MathNode {
  attributes?: Record<string, string>;
  style?: Record<string, string>;
  children?: MathNode[];
  toNode: () => Node;
}

// Temml's `render` refuses a page with no doctype, and gives no chance to change the tree first.
const { __renderToMathMLTree: toTree } = temml as unknown as {
  __renderToMathMLTree: (tex: string, options: object) => MathNode;
};

/** Draws TeX as MathML elements inside `target`, which is in a shadow tree. It throws if the TeX is not valid. */
export function draw(target: Element, tex: string, isBlock: boolean): void {
  // In a reply "%" is a percentage. TeX would take it for a comment, and drop the rest of the line.
  const escaped = tex.replace(/\\[^]|%/g, (found) => (found === "%" ? "\\%" : found));
  const tree = toTree(escaped, { displayMode: isBlock, throwOnError: true, wrap: "tex", maxSize: [20, 300] });
  confine(tree);
  const root = target.getRootNode() as ShadowRoot;
  if (!root.adoptedStyleSheets.includes(sheet)) root.adoptedStyleSheets = [sheet, ...root.adoptedStyleSheets];
  target.replaceChildren(tree.toNode());
}

/** A content security policy refuses a `style` attribute, but not the property. A label must not take one of the widget's ids. */
function confine(node: MathNode): void {
  const { style, id: _, ...attributes } = node.attributes ?? {};
  node.attributes = attributes;
  if (style) node.style = { cssText: style, ...node.style };
  node.children?.forEach(confine);
}
