// What Google's adapter leaves out, in either direction.
import { count, dig, isRecord } from "../protocol/json.ts";
import type { RealtimeModel, ServerEvent, SessionConfig } from "./provider-socket.ts";

/** With turn detection off, these go around all that the user says or types. */
export const ACTIVITY_START: object = { realtimeInput: { activityStart: {} } };
export const ACTIVITY_END: object = { realtimeInput: { activityEnd: {} } };

export function isGoogle({ provider }: RealtimeModel): boolean {
  return provider.startsWith("google");
}

/** Adds `turnDetection` to the provider's options, in Google's terms. What those options already say wins. */
export function withActivityDetection(config: SessionConfig): SessionConfig {
  const { type, threshold, silenceDurationMs, prefixPaddingMs } = config.turnDetection ?? {};
  // Google has two levels in place of a threshold, and a higher threshold is less sensitive.
  const startOfSpeechSensitivity =
    threshold === undefined ? undefined : threshold > 0.5 ? "START_SENSITIVITY_LOW" : "START_SENSITIVITY_HIGH";
  const detection =
    type === "disabled" ? { disabled: true } : { startOfSpeechSensitivity, silenceDurationMs, prefixPaddingMs };
  if (Object.values(detection).every((value) => value === undefined)) return config;

  const given = fieldsOf(config.providerOptions?.realtimeInputConfig);
  const automaticActivityDetection = { ...detection, ...fieldsOf(given.automaticActivityDetection) };
  const realtimeInputConfig = { ...given, automaticActivityDetection };
  return { ...config, providerOptions: { ...config.providerOptions, realtimeInputConfig } };
}

/** The adapter passes a thought on as text. */
export function isThought(event: ServerEvent): boolean {
  const parts = dig(event.raw, "serverContent", "modelTurn", "parts");
  if (event.type !== "text-delta" || !Array.isArray(parts)) return false;
  return parts.some((part) => dig(part, "thought") === true && dig(part, "text") === event.delta);
}

export function thoughtTokensOf({ raw }: ServerEvent): number | undefined {
  return count(dig(raw, "usageMetadata", "thoughtsTokenCount"));
}

function fieldsOf(value: unknown): Record<string, unknown> {
  return isRecord(value) ? value : {};
}
