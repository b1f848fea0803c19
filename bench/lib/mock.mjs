// The model and the tools' back end. It shares the client's process, so one clock times both ends.
import { text as readText } from "node:stream/consumers";
import { serve } from "../../test/support/node.ts";
import { ClaudeReply } from "./claude.mjs";

/** A request goes to the session whose name it holds, between these marks. No side escapes them, as Belay does a `<`. */
export const tagOf = (session) => `@(${session})@`;

export async function startMock() {
  const listeners = new Map();
  const { server, origin, close } = await serve(async (request, response) => {
    const at = performance.now();
    const body = await readText(request).catch(() => "");
    const listener = listeners.get(body.slice(body.lastIndexOf("@(") + 2, body.lastIndexOf(")@")));
    if (!listener) response.writeHead(400).end("No session expects this request.");
    else if (request.url === "/tool") response.end(await listener.onTool());
    else if (request.url.startsWith("/v1/messages"))
      listener.onRequest(new ClaudeReply(response, body, listener.cache));
    else listener.onRequest(new Reply(response, body, at));
  });
  // Closing an idle connection could race with a request on it.
  server.keepAliveTimeout = 0;
  return { origin, listeners, close };
}

/** One streamed answer in OpenAI's chat format. */
class Reply {
  #response;

  constructor(response, prompt, askedAt) {
    this.#response = response.writeHead(200, { "content-type": "text/event-stream" });
    this.prompt = prompt;
    this.askedAt = askedAt;
    /** Resolves with the time at which the connection closed. */
    this.closed = new Promise((resolve) => response.once("close", () => resolve(performance.now())));
  }

  text(content) {
    this.#write({ content });
    return this;
  }

  call(name, input, count = 1) {
    for (let index = 0; index < count; index++) {
      const call = { name, arguments: JSON.stringify(input) };
      this.#write({ tool_calls: [{ index, id: crypto.randomUUID(), type: "function", function: call }] });
    }
    this.finish("tool_calls");
  }

  finish(reason = "stop", usage = { prompt_tokens: 100, completion_tokens: 10, total_tokens: 110 }) {
    this.#write({}, reason, usage);
    this.#response.end("data: [DONE]\n\n");
  }

  #write(delta, reason = null, usage) {
    const chunk = { id: "mock", model: "mock", choices: [{ index: 0, delta, finish_reason: reason }], usage };
    this.#response.write(`data: ${JSON.stringify(chunk)}\n\n`);
  }
}
