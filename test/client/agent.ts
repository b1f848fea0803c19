// The Worker of the client and browser tests. Its model and tools fetch their steps from the test's control server.
import { createOpenAI } from "@ai-sdk/openai";
import { createWorker, defineAgent, subAgent, task, tool, type ToolInvocation } from "belay-agents";
import { createClient } from "belay-agents/client";
import { createConsole } from "belay-agents/console";
import { directory } from "belay-agents/directory";
import { live } from "belay-agents/live";
import { scriptedModel } from "belay-agents/testing";
import { widget } from "belay-agents/widget";
import { Hono } from "hono";
import * as z from "zod";

interface Env {
  BELAY_API_KEY: string;
  CONTROL_URL: string;
  ORIGINS?: string[];
  REALTIME?: string;
  WITH_DIRECTORY?: true;
  WITH_GATE?: true;
  GUESTS?: { storedBytes?: number; perHour?: number };
}

async function* fetchSteps(url: string, body: object, signal?: AbortSignal) {
  const response = await fetch(url, { method: "POST", body: JSON.stringify(body), signal });
  let rest = "";
  for await (const chunk of response.body!.pipeThrough(new TextDecoderStream())) {
    const lines = (rest + chunk).split("\n");
    rest = lines.pop()!;
    for (const line of lines) yield JSON.parse(line);
  }
}

async function agent(env: Env, { sessionId, context }: { sessionId: string; context?: unknown }) {
  // With this context, a run waits for its agent until the test ends that wait like a handler.
  if (context === "slow") await Array.fromAsync(fetchSteps(`${env.CONTROL_URL}/handler`, { sessionId }));
  const handler = (heedsSignal: boolean) => async (input: unknown, call: ToolInvocation) => {
    const signal = heedsSignal ? call.signal : undefined;
    for await (const step of fetchSteps(`${env.CONTROL_URL}/handler`, { sessionId, input }, signal)) {
      if ("progress" in step) call.progress(step.progress);
      if ("error" in step) throw new Error(step.error);
      if ("endRun" in step) call.cancelRun();
      if ("output" in step) return step.output;
    }
  };
  const any = { description: "Directed by the test", inputSchema: z.looseObject({}) };
  const search = tool({ ...any, execute: handler(true) });
  const ask = task({
    ...any,
    start: ({ question }) => ({ status: "pending", handle: JSON.stringify(question), question }),
    poll: (handle, { answer }) =>
      answer === undefined
        ? { status: "pending", question: JSON.parse(handle as string) }
        : { status: "done", output: answer },
  });
  /** Sends an input with `forManager` to a manager. With "later", the test first ends its check like a handler. */
  async function gate({ input }: { input: unknown }) {
    const { forManager } = input as { forManager?: true | "later" };
    if (forManager === "later") await Array.fromAsync(fetchSteps(`${env.CONTROL_URL}/handler`, { sessionId, input }));
    return { verdict: forManager ? "ask" : "allow" } as const;
  }
  const inBackground = { background: { afterMs: 1 } };
  const undoable = { ...any, execute: handler(true), undo: handler(true) };
  return {
    model: scriptedModel(({ said, answers, abortSignal }) =>
      fetchSteps(
        `${env.CONTROL_URL}/model`,
        { sessionId, said, answers: answers.map(({ text }) => text) },
        abortSignal,
      ),
    ),
    live: env.REALTIME
      ? live(createOpenAI({ apiKey: "none", baseURL: `${env.REALTIME}/v1` }).experimental_realtime("mock"))
      : undefined,
    instructions: "Help.",
    gate: env.WITH_GATE && gate,
    tools: {
      search,
      charge: tool({ ...any, execute: handler(false) }),
      refund: tool({ ...any, needsApproval: true, approver: "user", execute: handler(true) }),
      closeAccount: tool({ ...any, needsApproval: true, execute: handler(true) }),
      secret: tool({ ...any, private: true, execute: handler(true) }),
      locate: tool(any),
      report: tool({ ...any, ...inBackground, needsApproval: true, approver: "user", execute: handler(true) }),
      locateLater: tool({ ...any, ...inBackground, needsApproval: true }),
      askLater: { ...ask, ...inBackground },
      book: tool({ ...undoable, userMayUndo: true, verify: () => ({ status: "absent" }) }),
      pay: tool(undoable),
      // It has no `cancel`, so a stop leaves its outcome unknown.
      ship: task({
        ...any,
        start({ error }) {
          if (typeof error === "string") throw new Error(error);
          return { status: "pending" };
        },
      }),
      ask,
      delegate: subAgent({ description: "Directed by the test", instructions: "Help.", tools: { search } }),
    },
  };
}

export class Session extends defineAgent(agent) {}
export class ListedSession extends defineAgent(agent, { directory: directory() }) {}
export { Directory } from "belay-agents/directory";

/** Stands for an app's own login: the test puts the grant in a cookie. */
function loginInCookie({ headers }: Request) {
  const cookie = /\blogin=([^;]+)/.exec(headers.get("cookie") ?? "")?.[1];
  return cookie && JSON.parse(decodeURIComponent(cookie));
}

let app: Hono | undefined;

/** The client inside workerd: it stops a run at its first token, and reads the outcome through a watch. */
async function fromAWorker(request: Request, env: Env, context: ExecutionContext) {
  const { origin, searchParams } = new URL(request.url);
  const direct = async (url: string, init: RequestInit) => app!.fetch(new Request(url, init), env, context);
  const client = createClient({
    url: `${origin}/agent`,
    sessionId: searchParams.get("session")!,
    token: env.BELAY_API_KEY,
    fetch: searchParams.has("binding") ? direct : undefined,
  });
  const controller = new AbortController();
  const result = await client.run("Hello", {
    signal: controller.signal,
    onFrame: ({ type }) => type === "delta" && controller.abort(),
  });
  const watch = client.watch();
  const opened = Promise.withResolvers<void>();
  const unsubscribe = watch.subscribe(() => watch.getSnapshot().connection === "open" && opened.resolve());
  await opened.promise.finally(unsubscribe);
  return Response.json({ result, view: watch.getSnapshot() });
}

export default {
  fetch(request: Request, env: Env, context: ExecutionContext) {
    // Mounted below the root, which every address that the client and the widget make has to respect.
    app ??= new Hono()
      .route("/agent", widget)
      .route("/agent", createConsole())
      .route(
        "/agent",
        createWorker({
          origins: env.ORIGINS,
          guests: env.GUESTS ?? true,
          directory: env.WITH_DIRECTORY && directory(),
          authorize: loginInCookie,
        }),
      );
    return new URL(request.url).pathname === "/from-a-worker"
      ? fromAWorker(request, env, context)
      : app.fetch(request, env, context);
  },
};
