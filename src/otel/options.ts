import { BOOLEAN, checkOptions, OBJECT, type Rule, type Rules, STRING } from "../protocol/options.ts";

/** Where traces go, and what they hold. */
export interface OtlpOptions {
  /** The collector's OTLP/HTTP address for traces, used as it is. It usually ends in `/v1/traces`. */
  url: string;
  /** Sent with each request, such as the collector's API key. They are never stored or logged. */
  headers?: Record<string, string>;
  /**
   * Also exports inputs, replies, the arguments and results of calls that are not private, and the text of errors.
   * @default false
   */
  captureContent?: boolean;
  /**
   * Names the span of each run, as in `invoke_agent support`. A sub-agent has its tool's name.
   * @default "agent"
   */
  agentName?: string;
  /**
   * The attributes of the OpenTelemetry resource, such as `service.version`.
   * @default { "service.name": "belay-agents" }
   */
  resource?: Record<string, string | number | boolean>;
}

const URL_RULE: Rule = {
  expected: "an http or https URL with no user name or password",
  accepts: (value) => {
    const url = typeof value === "string" ? URL.parse(value) : null;
    return !!url && /^https?:$/.test(url.protocol) && !url.username && !url.password;
  },
};

const RULES: Rules<OtlpOptions> = {
  url: { ...URL_RULE, aliases: ["endpoint"] },
  headers: {
    expected: "an object of valid HTTP headers, each with a string for its value",
    accepts: (value) => OBJECT.accepts(value) && Object.entries(value as object).every(isHeader),
  },
  captureContent: { ...BOOLEAN, aliases: ["content"] },
  agentName: STRING,
  resource: {
    expected: "an object of strings, finite numbers and booleans",
    accepts: (value) => OBJECT.accepts(value) && Object.values(value as object).every(isAttribute),
  },
};

function isHeader([name, value]: [string, unknown]): boolean {
  try {
    return typeof value === "string" && new Headers([[name, value]]).has(name);
  } catch {
    return false;
  }
}

function isAttribute(value: unknown): boolean {
  return STRING.accepts(value) || BOOLEAN.accepts(value) || Number.isFinite(value);
}

/** Throws an error that names the option at fault. Its message holds no option's value, so it may be logged. */
export function checkOtlpOptions(options: OtlpOptions): void {
  checkOptions(options, RULES);
  if (options.url === undefined) throw new TypeError(`url: Expected ${URL_RULE.expected}.`);
}
