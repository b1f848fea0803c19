// A Llama model of one layer with random weights. It writes random letters, one for each token.
import { array, float32, gguf, int32, string, type Tensor, uint32 } from "./gguf.ts";

const WIDTH = 64;
const TOKEN_TYPES = { normal: 1, unknown: 2, control: 3, userDefined: 4, byte: 6 };

/** ChatML, with tool calls as Qwen and Hermes models write them. The server derives its parser and grammar from this. */
const CHAT_TEMPLATE = `
{%- if tools %}{{ '<|im_start|>system\\nTools: ' + (tools | tojson) + '<|im_end|>\\n' }}{% endif %}
{%- for message in messages %}
  {{- '<|im_start|>' + message.role + '\\n' + (message.content or '') }}
  {%- for call in message.tool_calls or [] %}
    {{- '<tool_call>{"name": "' + call.function.name + '", "arguments": ' }}
    {{- (call.function.arguments | tojson) + '}</tool_call>' }}
  {%- endfor %}
  {{- '<|im_end|>\\n' }}
{%- endfor %}
{%- if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}`.trim();

/** How likely a token is at each step, as a multiple of a letter's likelihood. There are 26 letters. */
export interface Odds {
  end: number;
  toolCall: number;
}

export function tinyModel(odds: Odds): Buffer {
  const tokens = vocabulary(odds);
  const idOf = (text: string) => uint32(tokens.findIndex((token) => token.text === text));
  const metadata = {
    "general.architecture": string("llama"),
    "llama.context_length": uint32(32_768),
    "llama.embedding_length": uint32(WIDTH),
    "llama.feed_forward_length": uint32(WIDTH),
    "llama.block_count": uint32(1),
    "llama.attention.head_count": uint32(1),
    "llama.attention.layer_norm_rms_epsilon": float32(1e-5),
    "tokenizer.ggml.model": string("llama"),
    "tokenizer.ggml.tokens": array(tokens.map(({ text }) => string(text))),
    "tokenizer.ggml.scores": array(tokens.map(() => float32(0))),
    "tokenizer.ggml.token_type": array(tokens.map(({ type }) => int32(TOKEN_TYPES[type]))),
    "tokenizer.ggml.unknown_token_id": idOf("<unk>"),
    "tokenizer.ggml.bos_token_id": idOf("<s>"),
    "tokenizer.ggml.eos_token_id": idOf("<|im_end|>"),
    "tokenizer.chat_template": string(CHAT_TEMPLATE),
  };
  return gguf(metadata, weights(tokens.map((token) => token.odds)));
}

/** A token with odds of 0 is written only where a tool call's grammar leaves no other choice. */
function vocabulary({ end, toolCall }: Odds): { text: string; type: keyof typeof TOKEN_TYPES; odds: number }[] {
  const bytes = Array.from({ length: 256 }, (_, byte) => `<0x${byte.toString(16).toUpperCase().padStart(2, "0")}>`);
  const normal = (texts: string, odds: number) =>
    texts.split("").map((text) => ({ text, type: "normal" as const, odds }));
  // Too rare to appear in text. But in a tool call they beat white space, which the grammar allows without end.
  const rare = 1e-9;
  return [
    { text: "<unk>", type: "unknown", odds: 0 },
    { text: "<s>", type: "control", odds: 0 },
    { text: "<|im_start|>", type: "control", odds: 0 },
    { text: "<|im_end|>", type: "control", odds: end },
    { text: "<tool_call>", type: "userDefined", odds: toolCall },
    { text: "</tool_call>", type: "userDefined", odds: rare },
    ...bytes.map((text) => ({ text, type: "byte" as const, odds: 0 })),
    ...normal("abcdefghijklmnopqrstuvwxyz", 1),
    ...normal('{}":,', rare),
    // This is how the tokenizer writes a space.
    ...normal("▁", 0),
  ];
}

/**
 * The architecture has no bias, so the first dimension stands in for one: it dominates every embedding, and so is about
 * √WIDTH after the last norm. The output's first column then sets each token's odds.
 */
function weights(odds: number[]): Tensor[] {
  let seed = 1;
  const noise = () => ((seed = (seed * 48_271) % 2_147_483_647) / 2_147_483_647 - 0.5) / 100;
  const matrix = (name: string, rows = WIDTH, firstColumn: (row: number) => number = noise): Tensor => ({
    name: `${name}.weight`,
    shape: [WIDTH, rows],
    data: Float32Array.from({ length: WIDTH * rows }, (_, at) => (at % WIDTH ? noise() : firstColumn(at / WIDTH))),
  });
  const norm = (name: string): Tensor => ({
    name: `${name}.weight`,
    shape: [WIDTH],
    data: new Float32Array(WIDTH).fill(1),
  });
  const layer = ["attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"];
  return [
    matrix("token_embd", odds.length, () => 1),
    ...["blk.0.attn_norm", "blk.0.ffn_norm", "output_norm"].map(norm),
    ...layer.map((name) => matrix(`blk.0.${name}`)),
    matrix("output", odds.length, (token) => Math.log(odds[token] || 1e-15) / Math.sqrt(WIDTH)),
  ];
}
