import { createWorker, defineAgent } from "belay-agents";
import { createConsole } from "belay-agents/console";
import { directory } from "belay-agents/directory";
import { Hono } from "hono";
import { agent } from "./agent.ts";

// The directory lists and searches sessions, and holds budgets and halts. It has one object for each tenant.
export { Directory } from "belay-agents/directory";

// The function gets the Worker's environment, for keys and bindings: (env: Env) => options.
export class Session extends defineAgent(() => agent, { directory: directory() }) {}

// The console is at /console, for your staff. It shows nothing until they sign in.
export default new Hono().route("/", createConsole()).route("/", createWorker({ directory: directory() }));
