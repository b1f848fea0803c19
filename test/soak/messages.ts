// What the soak's Worker sends to the outside world.

/** Who makes a request, and when. */
export interface Origin {
  sessionId: string;
  /** In a sub-agent, this is the id of the parent's call. A request for a summary has none. */
  runId?: string;
  /** When the Worker began the work. The time of arrival would blame a stop for a request that was already on its way. */
  at: number;
}

export interface ModelRequest extends Origin {
  generationId: string;
  tools: string[];
  /** The secrets that the prompt holds. */
  secrets: string[];
  wantsJson: boolean;
}

export interface ToolRequest extends Origin {
  tool: string;
  /** The call's id, which is also the idempotency key of its starts. */
  callId: string;
  secret?: string;
}

/** Every text of a conversation holds a word that is its own, and that changes when the conversation is erased. */
export const secretOf = (sessionId: string, erasures: number) => `secret_${sessionId}_${erasures}_`;

export const secretsIn = (text: string) => [...new Set(text.match(/secret_s\d+_\d+_/g))];
