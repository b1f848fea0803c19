// What the editor knows of a test session, as the package ships.
import type { AgentResult, Call } from "belay-agents";
import { scriptedModel, testSession } from "belay-agents/testing";

export async function useSession(): Promise<[AgentResult, Call]> {
  const session = await testSession((env) => ({ model: scriptedModel([env.greeting]) }), {
    env: { greeting: "Hello" },
    onInput: (_, { env }) => ({ input: env.greeting }),
  });
  await session.abort();
  // @ts-expect-error A send needs an input.
  await session.send({});
  // @ts-expect-error A decision names its call.
  await session.decide({ decision: true });
  // @ts-expect-error There is no such rating.
  await session.setFeedback({ runId: "run", rating: "sideways" });
  // @ts-expect-error A run has no such field.
  const { colour: _ } = await session.getRun({ runId: "run" });
  return [await session.result("run"), await session.decide({ callId: "call", decision: true })];
}
