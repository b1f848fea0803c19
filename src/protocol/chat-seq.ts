// A chat stream's chunks have no `seq`, which a stop needs as its `lastSeq`. It travels in a comment, which readers of
// server-sent events skip.
const START = ": seq ";

export function seqComment(seq: number): string {
  return `${START}${seq}\n\n`;
}

/** The `seq` of the last event that the stream has sent, if this line is such a comment. */
export function seqInComment(line: string): number | undefined {
  return line.startsWith(START) ? Number(line.slice(START.length)) : undefined;
}
