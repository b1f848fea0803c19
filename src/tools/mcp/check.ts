import { dig, isRecord } from "../../protocol/json.ts";
import {
  ANYTHING,
  BOOLEAN,
  checkOptions,
  either,
  FUNCTION,
  NOT_NEGATIVE,
  OBJECT,
  objectOf,
  orOff,
  type Rules,
  STRING,
  STRINGS,
} from "../../protocol/options.ts";
import { TOOL_OPTION_RULES } from "../check.ts";
import type { McpOAuthOptions, McpSourceOptions, McpToolOptions } from "./options.ts";

const TOOL_RULES: Rules<McpToolOptions> = {
  ...TOOL_OPTION_RULES,
  // These options override a default of true, so a stray `null` or `""` must not count as false.
  needsApproval: { ...TOOL_OPTION_RULES.needsApproval, mayBeOff: false },
  name: STRING,
  task: BOOLEAN,
};

const OAUTH_RULES: Rules<McpOAuthOptions> = {
  clientName: STRING,
  scopes: STRINGS,
  client: {
    expected: "{ id, secret?, issuer }",
    accepts: (client) => !!dig(client, "id") && URL.canParse(String(dig(client, "issuer"))),
    inner: { id: STRING, secret: STRING, issuer: STRING },
  },
  clientMetadataUrl: {
    expected: "an https URL with a path",
    accepts: (url) => /^https:\/\/[^/]+\/./.test(String(url)),
  },
};

const RULES: Rules<McpSourceOptions> = {
  id: STRING,
  // It is checked when it is parsed.
  url: ANYTHING,
  // They are checked when they are sent.
  headers: ANYTHING,
  oauth: orOff(either(BOOLEAN, OBJECT)),
  fetch: orOff(FUNCTION),
  include: either(STRINGS, FUNCTION),
  defaults: objectOf(TOOL_RULES),
  overrides: OBJECT,
  trustAnnotations: orOff(BOOLEAN),
  instructions: BOOLEAN,
  maxAgeMs: NOT_NEGATIVE,
  listTimeoutMs: NOT_NEGATIVE,
  taskGraceMs: NOT_NEGATIVE,
};

/** Throws an error that names an option that is misspelt or of the wrong type. */
export function checkSourceOptions(options: McpSourceOptions): void {
  checkOptions(options, RULES, "mcpSource: ");
  const { overrides = {}, oauth } = options;
  if (isRecord(oauth)) checkOptions(oauth, OAUTH_RULES, "mcpSource: oauth.");
  for (const name of ["clientId", "clientSecret"]) {
    if (dig(oauth, name)) throw new TypeError(`mcpSource: oauth.${name}: Write client: { id, secret?, issuer }.`);
  }
  const byTool = Object.fromEntries(Object.keys(overrides).map((tool) => [tool, objectOf(TOOL_RULES)]));
  checkOptions(overrides, byTool, "mcpSource: overrides.");
}
