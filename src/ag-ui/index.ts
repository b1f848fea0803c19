export { BelayAgent } from "./agent.ts";
