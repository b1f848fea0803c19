// Special cases of Amazon Bedrock's Converse API.
import type { CacheMarkStyle } from "../cache.ts";

/** Bedrock refuses a cache point for a model that has no cache, so only Claude models that have one get marks. */
export function bedrockCacheMarks(modelId: string): CacheMarkStyle | undefined {
  const hasCache = /claude-(?!v2|instant|3-(haiku|sonnet|opus|5-sonnet))/.test(modelId);
  return hasCache ? { provider: "bedrock", field: "cachePoint", type: "default" } : undefined;
}
