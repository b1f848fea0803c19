/** Completes the Markdown of a reply that is streaming or was cut, so that no half-written markup shows. */
export function complete(text: string): string {
  const isInCode = (text.match(/^[ >]*(```|~~~)/gm)?.length ?? 0) % 2 === 1;
  if (isInCode) return text.replace(/\n *``?$/, "");
  const start = text.lastIndexOf("\n") + 1;
  return completeTable(text.slice(0, start) + completeLine(text.slice(start)));
}

function completeLine(line: string): string {
  if (/^[ >]*(```|~~~)/.test(line)) return line;
  // A lone "-" or "=" would make a heading of the line above.
  if (/^ *(--?|=+|#+|[*`]+) *$/.test(line)) return "";
  const withoutCode = line.replace(/(`+)[^`]+\1/g, "");
  if (withoutCode.includes("`")) line = line.endsWith("`") ? line.replace(/`+$/, "") : `${line}\``;
  else {
    line = line
      // A link shows its text until its address is whole.
      .replace(/!?\[([^[\]]*)\]\([^()]*$/, "$1")
      .replace(/(\[\^[^\s\]]*|<(br? ?\/?)?|\\)$/, "")
      .replace(/(^|\s)!?\[([^[\]]*)$/, "$1$2");
  }
  return closeMarks(line);
}

/** Closes the emphasis that is open, innermost first. Marks at the very end may be half of a pair, so they go. */
function closeMarks(line: string): string {
  const text = line.replace(/(?<![*~\s])[*~\s]+$/, "");
  const open: string[] = [];
  for (const { 0: mark, index } of text.matchAll(/`[^`]*`|\\.|\*\*?|~~/g)) {
    if (/^[`\\]/.test(mark)) continue;
    const [before = " ", after = " "] = [text[index - 1], text[index + mark.length]];
    if (open.includes(mark) && before !== " ") open.splice(open.indexOf(mark), 1);
    else if (!/[ ).,]/.test(after) && !/\w/.test(before)) open.unshift(mark);
  }
  return text + open.join("");
}

/** A table's head is only a paragraph until the row of dashes under it is whole. */
function completeTable(text: string): string {
  const lines = text.split("\n");
  const dashes = lines.length > 1 && /^[-|: ]*$/.test(lines.at(-1) ?? "") ? lines.pop() : "";
  const [head = "", above = ""] = [lines.at(-1), lines.at(-2)];
  if (!head.startsWith("|") || above.includes("|")) return text;
  const columns = head.replace(/^\||\| *$|\\\|/g, "").split("|").length;
  return columns === dashes?.match(/-+/g)?.length ? text : `${lines.join("\n")}\n|${"-|".repeat(columns)}`;
}
