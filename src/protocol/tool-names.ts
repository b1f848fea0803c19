import { hash } from "./hash.ts";

/** What OpenAI, Anthropic and Google all accept as a tool's name. */
export const SAFE_NAME: RegExp = /^[A-Za-z_][\w-]{0,63}$/;

/** A safe name that resembles `name`. It ends in a hash of `identity`, so that similar names stay distinct. */
export function safeName(name: string, identity: string = name): string {
  const safe = name.replace(/[^\w-]/g, "_").replace(/^(?=[\d-])/, "_");
  return `${safe.slice(0, 55)}_${hash(identity)}`;
}
