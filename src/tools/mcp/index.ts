export type { McpSourceOptions, McpToolInfo, McpToolOptions } from "./options.ts";
export type { McpOutput } from "./output.ts";
export type { McpQuestion } from "./questions.ts";
export { mcpSource } from "./source.ts";
