export { BelayAgent, type BelayAgentOptions } from "./agent.ts";
