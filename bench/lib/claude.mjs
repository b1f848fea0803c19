import { tokensIn } from "./prompt-cache.mjs";

/** One streamed answer in Anthropic's format. It is either text or one call. */
export class ClaudeReply {
  #response;
  #output = "";

  constructor(response, prompt, cache) {
    const request = JSON.parse(prompt);
    this.#response = response.writeHead(200, { "content-type": "text/event-stream" });
    this.prompt = prompt;
    this.usage = { ...cache.charge(request), output_tokens: 0 };
    const message = { id: `msg_${crypto.randomUUID()}`, role: "assistant", model: request.model, usage: this.usage };
    this.#write("message_start", { message });
  }

  text(text) {
    if (!this.#output) this.#write("content_block_start", { index: 0, content_block: { type: "text", text: "" } });
    this.#write("content_block_delta", { index: 0, delta: { type: "text_delta", text } });
    this.#output += text;
    return this;
  }

  call(name, input) {
    const call = { type: "tool_use", id: `toolu_${crypto.randomUUID()}`, name, input: {} };
    this.#output = JSON.stringify(input);
    this.#write("content_block_start", { index: 0, content_block: call });
    this.#write("content_block_delta", { index: 0, delta: { type: "input_json_delta", partial_json: this.#output } });
    this.finish("tool_use");
  }

  finish(reason = "end_turn") {
    this.usage.output_tokens = tokensIn(this.#output);
    this.#write("content_block_stop", { index: 0 });
    this.#write("message_delta", { delta: { stop_reason: reason }, usage: this.usage });
    this.#write("message_stop", {});
    this.#response.end();
  }

  #write(type, fields) {
    this.#response.write(`event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`);
  }
}
