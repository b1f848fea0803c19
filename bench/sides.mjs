// Who is measured, and how a client talks to each.

/** Belay's frames. The floor and the pi-durable Worker send the few of them that are read here. */
const frames = {
  path: (session) => `/${session}`,
  send: (runId, input) => ({ id: runId, type: "send", runId, input }),
  stop: (runId) => ({ id: runId, type: "abort", runId }),
  read: ({ type, kind, runId, id, text, error, result }) => ({
    turn: runId ?? id,
    text: type === "delta" && kind === "text" ? text : undefined,
    ended: type === "run.ended",
    error: (error ?? result?.error)?.message,
  }),
};

/** The protocol of `useAgentChat`. That hook uploads the whole transcript each time; this sends the new message alone. */
const agentChat = {
  path: (session) => `/agents/session/${session}`,
  send(id, text) {
    const messages = [{ id, role: "user", parts: [{ type: "text", text }] }];
    const body = JSON.stringify({ messages, trigger: "submit-message" });
    return { type: "cf_agent_use_chat_request", id, init: { method: "POST", body } };
  },
  stop: (id) => ({ type: "cf_agent_chat_request_cancel", id }),
  read({ type, id, body, done, error }) {
    if (type !== "cf_agent_use_chat_response") return {};
    if (error) return { turn: id, error: body };
    const chunk = body ? JSON.parse(body) : {};
    return { turn: id, text: chunk.type === "text-delta" ? chunk.delta : undefined, ended: done };
  },
};

const belay = { ...frames, path: (session, seq) => `/v1/sessions/${session}/ws?after=${seq}` };

const sqlite = (className) => ({ className, useSQLite: true });

export const SIDES = {
  floor: { label: "Floor", worker: "floor.js", protocol: frames },
  belay: { label: "Belay", worker: "belay.js", protocol: belay, storesRuns: true },
  "belay-one-model": {
    label: "Belay, one model object",
    worker: "belay.js",
    protocol: belay,
    storesRuns: true,
    bindings: { SHARES_MODEL: true },
  },
  directory: {
    label: "With the directory",
    worker: "belay-directory.js",
    protocol: belay,
    miniflare: { durableObjects: { SESSION: sqlite("Session"), DIRECTORY: sqlite("Directory") } },
    create: (worker, chat, { tenant = "acme" } = {}) => worker.ask(chat, "PUT", "/owner", { tenant, owner: chat.name }),
  },
  "ai-chat": { label: "ai-chat", peer: true, worker: "ai-chat.js", protocol: agentChat },
  "ai-chat-caching": {
    label: "ai-chat, caching on",
    peer: true,
    worker: "ai-chat.js",
    protocol: agentChat,
    bindings: { PROVIDER_OPTIONS: { anthropic: { cacheControl: { type: "ephemeral" } } } },
  },
  think: { label: "Think", peer: true, worker: "think.js", protocol: agentChat },
  pi: { label: "pi-durable", peer: true, worker: "pi-durable.js", protocol: frames },
  "pi-eager": {
    label: "pi-durable, eager",
    peer: true,
    worker: "pi-durable.js",
    protocol: frames,
    bindings: { SETTINGS: { progress: { partialIntervalMs: 0 } } },
  },
};

/** The sides that are set beside each other. The others are in only the figures that name them. */
export const EVERY_SIDE = ["floor", "belay", "ai-chat", "think", "pi", "pi-eager"];
export const RUNTIMES = EVERY_SIDE.filter((name) => name !== "floor");
