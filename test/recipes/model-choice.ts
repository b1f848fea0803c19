import type { AgentOptions } from "belay-agents";
import * as z from "zod";

type Model = AgentOptions["model"];

const AsksForLarge = z.object({ model: z.literal("large") });

export function withModelChoice(small: Model, large: Model): AgentOptions {
  return {
    model: small,
    prepareRound: ({ metadata, caller }) => {
      const isAsked = AsksForLarge.safeParse(metadata).success;
      return isAsked && caller.claims.plan === "pro" ? { model: large } : undefined;
    },
  };
}
