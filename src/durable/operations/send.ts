// The two operations that bring users' words into a session: sending a run, and appending messages.
import { type Grant, hasScope, isUsersOwn } from "../../access/grant.ts";
import type { AppendedMessage } from "../../core/history/messages.ts";
import { replaceableEntry } from "../../core/history/rewind.ts";
import type { SendCommand } from "../../core/inputs.ts";
import { findRun } from "../../core/runs/read.ts";
import type { ThreadClaim } from "../../protocol/chat-ids.ts";
import type { Args } from "../../protocol/operations.ts";
import { fingerprint } from "../../protocol/fingerprint.ts";
import type { Run } from "../../protocol/shapes/run.ts";
import { validTraceparent } from "../../protocol/traceparent.ts";
import type { Awaitable } from "../../tools/tool.ts";
import { randomId } from "../../work/ids.ts";
import { checkGuestStorage } from "../guest-storage.ts";
import type { Runtime } from "../runtime.ts";
import { namedRun, showRun } from "./show.ts";

export function send(
  runtime: Runtime,
  args: Args<"send">,
  grant: Grant,
  {
    movesOn,
    requestId,
    thread,
    traceparent,
  }: { movesOn?: boolean; requestId?: string; thread?: ThreadClaim; traceparent?: string },
): Awaitable<Run> {
  const { runId = randomId(), ifBusy = "queue", caller = grant.caller, input, metadata } = args;
  const command: SendCommand = {
    ...args,
    type: "send",
    runId,
    ifBusy,
    caller,
    budget: grant.budget,
    replacesAny: hasScope(grant, "operate"),
    movesOn: movesOn ? grant.scopes : undefined,
    request: requestId && fingerprint(requestId),
    thread,
    traceparent: validTraceparent(args.traceparent) ?? traceparent,
  };
  const store = (screened: Partial<SendCommand> = {}): Run => {
    runtime.dispatch({ ...command, ...screened });
    return showRun(runtime, grant, namedRun(runtime, runId));
  };
  if (!runtime.screener || findRun(runtime.state, runId)) return store();
  // `onInput` is not asked about a send that names no entry to replace, or someone else's.
  if (args.replaces !== undefined)
    replaceableEntry(runtime.state, args.replaces, command.replacesAny ? undefined : caller.id);

  return runtime.screener.inOrder(runId, async (screening) => {
    // An input that is taken from an earlier entry, or repeated, has been screened already.
    const isNew = input !== undefined && !findRun(runtime.state, runId);
    const screened = isNew ? await screening.screen(input, { caller, metadata }) : input;
    const sentAs = screened === input ? undefined : fingerprint(input);
    return () => {
      // The inputs that were screened beside this one may have used up a guest's room.
      checkGuestStorage(runtime, grant, "send", { ...args, input: screened });
      return store({ input: screened, sentAs, stoppedBy: screening.stoppedBy });
    };
  });
}

export function appendMessages(
  runtime: Runtime,
  args: Args<"appendMessages">,
  grant: Grant,
): Awaitable<{ ids: string[] }> {
  // A user's own message is under their name, so that they can replace it later.
  const author = hasScope(grant, "operate") ? undefined : grant.caller.id;
  const messages = args.messages.map(({ id = randomId(), ...sent }) => ({
    message: { id, ...sent, author: sent.author ?? author } as AppendedMessage & { id: string },
    fingerprint: fingerprint({ ...sent, author: sent.author ?? author }),
  }));
  const store = (): { ids: string[] } => {
    runtime.dispatch({ type: "append", messages });
    return { ids: messages.map(({ message }) => message.id) };
  };
  if (!runtime.screener) return store();

  // A batch that needs `operate`, such as an import, is the app's own doing. It is not screened, but keeps its place.
  const toScreen = args.messages.every(isUsersOwn) ? messages : [];
  return runtime.screener.inOrder(undefined, async (screening) => {
    for (const { message } of toScreen) {
      if (message.role !== "user" || runtime.state.get(`message/${message.id}`)) continue;
      message.content = await screening.screen(message.content, { caller: grant.caller, metadata: message.metadata });
    }
    return () => {
      checkGuestStorage(runtime, grant, "appendMessages", { messages });
      return store();
    };
  });
}
