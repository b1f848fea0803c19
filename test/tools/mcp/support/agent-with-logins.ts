// The agent of the MCP tests, with the directory that logins need, and the widget.
import { createWorker, defineAgent } from "belay-agents";
import { directory } from "belay-agents/directory";
import { widget } from "belay-agents/widget";
import { factory } from "./agent.ts";

export { Directory } from "belay-agents/directory";
export class Session extends defineAgent(factory, { directory: directory() }) {}

export default createWorker<{ ORIGINS?: string[] }>({
  directory: directory(),
  origins: (env) => env.ORIGINS ?? [],
}).route("/", widget);
