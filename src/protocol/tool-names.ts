/** What OpenAI, Anthropic and Google all accept as a tool's name. */
export const SAFE_NAME: RegExp = /^[A-Za-z_][\w-]{0,63}$/;

/** A safe name that resembles `name`. It ends in a hash of `identity`, so that similar names stay distinct. */
export function safeName(name: string, identity: string = name): string {
  const safe = name.replace(/[^\w-]/g, "_").replace(/^(?=[\d-])/, "_");
  return `${safe.slice(0, 55)}_${hash(identity)}`;
}

/** FNV-1a, as 8 hex digits. */
export function hash(text: string): string {
  let sum = 0x811c9dc5;
  for (let index = 0; index < text.length; index++) sum = Math.imul(sum ^ text.charCodeAt(index), 0x01000193);
  return (sum >>> 0).toString(16).padStart(8, "0");
}
