import { SAFE_NAME, safeName } from "../../protocol/tool-names.ts";

/**
 * `<source>__<tool>`, with a hash of both wherever that is unsafe or could be split two ways. It depends on no other
 * tool, so a stored call keeps its name when the server's list changes.
 */
export function exposedName(source: string, tool: string): string {
  const name = `${source}__${tool}`;
  if (SAFE_NAME.test(name) && name.indexOf("__") === source.length) return name;
  return safeName(name, JSON.stringify([source, tool]));
}
