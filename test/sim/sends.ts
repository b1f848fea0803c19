// The two commands that bring words into a session, and what the books say that each must lead to.
import { type Grant, KEY_GRANT } from "../../src/access/grant.ts";
import type { EventOf } from "../../src/protocol/frames.ts";
import type { Message } from "../../src/protocol/history.ts";
import { sameJson } from "../../src/protocol/json.ts";
import { command } from "./command.ts";
import { inputWithFile, textOf } from "./files.ts";
import { textIn } from "./messages.ts";
import type { Monitor } from "./monitor.ts";
import { must } from "./must.ts";
import type { SendOptions, Sent } from "./seen.ts";
import type { World } from "./world.ts";

/** A user, who has every scope but `operate`. */
export const USER: Grant = {
  caller: { id: "user", claims: {} },
  scopes: KEY_GRANT.scopes.filter((scope) => scope !== "operate"),
};

export function send(world: World, runId: string, { regenerates, grant = KEY_GRANT, ...options }: SendOptions = {}) {
  const { monitor } = world.root;
  const args = { runId, input: regenerates ? undefined : inputFor(world, runId), ...options };
  const sent: Sent = { ...args, callerId: grant.caller.id };
  return command(world, "send", args, {
    grant,
    screened: { runId, texts: args.input ? [textOf(args.input)] : [], refusal: () => refusalToReplace(monitor, sent) },
    refusal: (isStopped) => refusalOfSend(monitor, sent, isStopped),
    committed(isStopped) {
      if (monitor.runs.has(runId)) return;
      if (isStopped) monitor.earlyAborts.add(runId);
      monitor.sending = sent;
      const interrupts = sent.ifBusy === "interrupt" && !monitor.earlyAborts.has(runId);
      if (interrupts && monitor.active) monitor.stopping(monitor.active, "now");
    },
    answered: (run) => monitor.checkAnswer(run),
  });
}

function refusalOfSend(monitor: Monitor, sent: Sent, isStopped: boolean) {
  const { runId, input, replaces, ifBusy } = sent;
  const { runs, history, handoff, active, earlyAborts } = monitor;
  const known = runs.get(runId)?.sent;
  if (known ? known.replaces !== replaces : history.messages.has(runId)) return "run_conflict";
  const refusal = refusalToReplace(monitor, sent);
  if (refusal) return refusal;
  if (known) return sameJson(known.input, input) ? undefined : "run_conflict";
  if (replaces && handoff.isOn) return "busy";
  if (!active || earlyAborts.has(runId) || isStopped || ifBusy === "interrupt") return undefined;
  if (ifBusy === "reject") return "busy";
  return monitor.isQueueFull ? "rate_limited" : undefined;
}

function refusalToReplace({ history }: Monitor, { replaces, callerId }: Sent) {
  if (!replaces) return undefined;
  const { run, message } = history.entries.get(replaces) ?? {};
  if (!run && message?.role !== "user") return "not_found";
  const isOwn = callerId === (run?.sent?.callerId ?? message?.author);
  return isOwn || callerId !== USER.caller.id ? undefined : "forbidden";
}

/** Checks a `run.queued` against the send that was just decided, and returns that send. */
export function checkQueued(monitor: Monitor, event: EventOf<"run.queued">) {
  const { sending: sent, history, screening } = monitor;
  monitor.sending = undefined;
  must(sent?.runId === event.runId, "Only a send that is taken queues a run");
  const replaced = sent.input ? undefined : history.entries.get(sent.replaces!)!;
  const text = replaced ? textOf(replaced.turn!.input) : screening.passed(textOf(sent.input!));
  must(textOf(event.input) === text, "A run has its input as it was screened, or that of the entry that it replaces");
  must(event.replaces === sent.replaces && event.callerId === sent.callerId, "A run has its caller and its replaces");
  const metadata = sent.metadata ?? replaced?.run?.metadata;
  must(event.metadata === metadata, "A run has the metadata that it was sent with");
  return sent;
}

function inputFor(world: World, runId: string) {
  const { inputs, random, setup } = world;
  if (!inputs.has(runId)) {
    const text = world.sometimesLong(`input-${runId}.`);
    const mediaType = setup.files && random.oneOf(["image/png", "image/png", "application/pdf", undefined]);
    inputs.set(runId, mediaType ? inputWithFile(text, mediaType) : text);
  }
  return inputs.get(runId)!;
}

export function append(world: World, messages: Message[], grant = KEY_GRANT) {
  const { monitor } = world.root;
  const isScreened = messages.every(({ role }) => role === "user");
  const batch = messages.map((message) => {
    const { id, role, author = grant === USER ? USER.caller.id : undefined } = message;
    const hasCall = role === "assistant" && typeof message.content !== "string";
    return { id: id!, role, author, hasCall, text: textIn(message), json: JSON.stringify([message, author]) };
  });
  const fresh = () => batch.filter(({ id }) => !monitor.history.messages.has(id));
  return command(
    world,
    "appendMessages",
    { messages },
    {
      grant,
      screened: { texts: isScreened ? batch.map(({ text }) => text) : [] },
      refusal() {
        const { runs, history } = monitor;
        if (batch.some(({ id, json }) => runs.has(id) || (history.messages.get(id)?.json ?? json) !== json))
          return "run_conflict";
        return fresh().at(-1)?.hasCall ? "invalid_request" : undefined;
      },
      committed() {
        const { history, screening, active } = monitor;
        const taken = fresh().map((each) => (isScreened ? { ...each, text: screening.passed(each.text) } : each));
        if (taken.length < batch.length) world.reached("a message was repeated");
        if (!taken.length) return;
        for (const each of taken) history.messages.set(each.id, each);
        history.queue.push(taken);
        if (active) world.reached("a batch waited");
      },
      answered: ({ ids }) =>
        must(
          sameJson(
            ids,
            batch.map(({ id }) => id),
          ),
          "An append answers with its messages' ids",
        ),
    },
  );
}
