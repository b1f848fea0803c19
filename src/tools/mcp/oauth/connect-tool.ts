// The tool by which the model asks for a login, before it can know the server's own tools.
import { SAFE_NAME, safeName } from "../../../protocol/tool-names.ts";
import type { ToolInvocation } from "../../invocation.ts";
import type { Task, TaskStep } from "../../tool.ts";
import type { ToolListCache } from "../tool-list.ts";
import type { Login } from "./login.ts";
import { awaitLogin, type LoginHandle, pollLogin } from "./wait.ts";

/** Unlike the names of the server's own tools, it does not begin with the source's id, so it is none of theirs. */
export function connectToolName(source: string): string {
  const name = `connect_${source}`;
  return SAFE_NAME.test(name) ? name : safeName(name);
}

export function connectTool(toolList: ToolListCache, login: Login): Task<unknown, LoginHandle> {
  const server = JSON.stringify(login.target.server);

  /** It runs again after the login, and so succeeds only if the server takes the token. */
  async function start({ callId, signal }: ToolInvocation): Promise<TaskStep<LoginHandle>> {
    try {
      toolList.markStale();
      await toolList.fresh(signal);
      if (await login.exists()) return { status: "done", output: `${server} is connected. You can use its tools now.` };
      return await awaitLogin(toolList, login, callId, {});
    } catch (error) {
      const challenge = login.challengeIn(error);
      if (challenge) return awaitLogin(toolList, login, callId, challenge);
      return { status: "failed", error: toolList.server.explain(error).message };
    }
  }

  return {
    description: `Asks the user to log in to ${server}, and waits until they have. Its tools need that login, and may be missing until then. Call this when the user wants something from ${server}, or wants to connect it.`,
    inputSchema: { type: "object", properties: {} },
    readOnly: true,
    signalStart: true,
    start: (_input, call) => start(call),
    poll: (handle, { callId }) => pollLogin(toolList, login, callId, handle),
    // Nothing runs anywhere while it waits.
    cancel: () => {},
  };
}
