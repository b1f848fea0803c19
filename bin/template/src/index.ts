import { createWorker, defineAgent } from "belay-agents";
import { directory } from "belay-agents/directory";
import { agent } from "./agent.ts";

// The directory lists and searches sessions, and holds budgets and halts. It has one object for each tenant.
export { Directory } from "belay-agents/directory";

// The function gets the Worker's environment, for keys and bindings: (env: Env) => options.
export class Session extends defineAgent(() => agent, { directory: directory() }) {}

export default createWorker({ directory: directory() });
