import { idPrefix } from "../core/sub-agents/parent.ts";
import type { NewCall, Reply, Result } from "../core/inputs.ts";
import type { ActiveRun, ModelRequest } from "../core/records.ts";
import { type AskedCall, partsOf } from "../model/reply.ts";
import type { Draft } from "../model/draft.ts";
import { type Finish, streamReply } from "../model/request.ts";
import { messageOf } from "../protocol/errors.ts";
import { checkDepth } from "../protocol/json.ts";
import type { Catalog } from "./tool-set.ts";
import type { ReadyRequest } from "./prepare.ts";
import { randomId, type WorkContext } from "./context.ts";

export async function request(
  ctx: WorkContext,
  { run, request: { id, purpose } }: { run: ActiveRun; request: ModelRequest },
  { agent, model, options, catalog = new Map() }: ReadyRequest,
  signal: AbortSignal,
): Promise<Result> {
  const readers = { runId: run.id, round: run.rounds + 1, isPrivate: (name: string) => isPrivate(catalog, name) };
  const draft = ctx.openDraft(id, purpose.kind === "reply" ? readers : undefined);
  const end = await streamReply({ model, options, timeouts: agent.timeouts }, draft, signal);
  if ("failure" in end) {
    ctx.warn("request.failed", { runId: run.id, requestId: id, kind: end.failure.kind });
    return { type: "requestFailed", failure: end.failure };
  }
  return { type: "replied", reply: replyOf(ctx, catalog, draft, end) };
}

export function replyOf(ctx: WorkContext, catalog: Catalog, draft: Draft, end: Finish): Reply {
  const calls: NewCall[] = [];
  const parts = partsOf(draft, (asked) => {
    const call = newCall(ctx, catalog, asked);
    calls.push(call);
    return call.id;
  });
  const { generationId, usage = { inputTokens: 0, outputTokens: 0, complete: false } } = draft;
  return { ...end, parts, calls, generationId, usage };
}

/** Arguments for a tool that nobody knows may have been meant for a private one. */
export function isPrivate(catalog: Catalog, name: string): boolean {
  return catalog.get(name)?.tool.private ?? !catalog.has(name);
}

function newCall(ctx: WorkContext, catalog: Catalog, { tool, input, malformed }: AskedCall): NewCall {
  const found = catalog.get(tool);
  const call = {
    id: idPrefix(ctx.state) + randomId(),
    tool,
    input,
    source: found?.source,
    private: ctx.state.head.lineage?.private || isPrivate(catalog, tool) || undefined,
  };
  try {
    checkDepth(input, ctx.limits.jsonDepth);
  } catch (error) {
    return { ...call, input: null, traits: { error: messageOf(error) } };
  }
  if (!found) return { ...call, traits: { error: `There is no tool named ${JSON.stringify(tool)}.` } };
  return { ...call, traits: malformed ? { error: "The arguments are not valid JSON." } : found.traits };
}
