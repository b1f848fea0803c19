// A traced agent whose one tool passes its traceparent on to the test's server.
import { createWorker, defineAgent, tool } from "belay-agents";
import { otlp } from "belay-agents/otel";
import { scriptedModel } from "belay-agents/testing";
import * as z from "zod";

export class Session extends defineAgent(
  (env: { ORIGIN: string }) => ({
    model: scriptedModel([[{ call: "refund" }, { call: "missing" }], "Done"]),
    prices: { scripted: { input: 3, output: 15 } },
    tools: {
      refund: tool({
        description: "Refunds",
        inputSchema: z.object({}),
        needsApproval: true,
        background: true,
        execute: async (_input, { traceparent = "" }) =>
          (await fetch(`${env.ORIGIN}/refund`, { headers: { traceparent } })).text(),
      }),
    },
  }),
  {
    tracing: otlp((env) => ({
      url: `${env.ORIGIN}/v1/traces`,
      headers: { authorization: "Bearer SECRET" },
      captureContent: true,
      resource: { "service.name": "shop" },
    })),
  },
) {}

export default createWorker();
