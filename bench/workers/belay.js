import { createWorker, defineAgent } from "belay-agents";
import { agent } from "./belay-agent.js";

export class Session extends defineAgent(agent) {}

export default createWorker();
