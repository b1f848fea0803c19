/** Joiners and the two selectors that emoji and some scripts are written with are left alone, as are tabs and line feeds. */
const HIDDEN = /(?![\t\n]|\u200c|\u200d|\ufe0e|\ufe0f)[\p{Cc}\p{Default_Ignorable_Code_Point}]/gu;

/** Spells out, as JSON would, the characters that reorder text or take no room, with which an input could read as another. */
export function visible(text: string): string {
  const escape = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replace(HIDDEN, (character) => character.split("").map(escape).join(""));
}
