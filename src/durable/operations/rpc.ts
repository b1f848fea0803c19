import { convertToBase64 } from "@ai-sdk/provider-utils";
import { KEY_GRANT } from "../../access/grant.ts";
import type { Answer, OperationName } from "../../protocol/operations.ts";
import { messageOf, Refusal } from "../../protocol/errors.ts";
import { byteLength, checkDepth, tooLarge } from "../../protocol/json.ts";
import type { Limits } from "../../protocol/limits.ts";
import type { Runtime } from "../runtime.ts";
import { runOperation } from "./handlers.ts";

/** RPC carries more than JSON does. Going through JSON both ways keeps it the same as a route. */
export async function runOverRpc<Name extends OperationName>(
  runtime: Runtime,
  name: Name,
  args: unknown,
): Promise<Answer<Name>> {
  const body = asBody(args, runtime.limits, name === "appendMessages" ? bytesAsBase64 : undefined);
  const answer = await runOperation(runtime, KEY_GRANT, name, body);
  return JSON.parse(JSON.stringify(answer)) as Answer<Name>;
}

/** An AI SDK message may hold a file as bytes. */
function bytesAsBase64(_key: string, value: unknown): unknown {
  return value instanceof Uint8Array || value instanceof ArrayBuffer ? convertToBase64(new Uint8Array(value)) : value;
}

function asBody(args: unknown, { requestBytes, jsonDepth }: Limits, replacer?: typeof bytesAsBase64): unknown {
  checkDepth(args, jsonDepth);
  let json: string;
  try {
    json = JSON.stringify(args, replacer) ?? "null";
  } catch (error) {
    throw new Refusal("invalid_request", `The arguments are not JSON: ${messageOf(error)}`);
  }
  if (byteLength(json) > requestBytes) throw tooLarge(requestBytes);
  return JSON.parse(json);
}
