export { API_KEY, TRANSPORTS, type SessionClient } from "./session-client.ts";
export { manualHandler, manualTask, manualTool, type HeldCall } from "./manual.ts";
export { Log, until, withTimeout } from "./log.ts";
export { mockModel, type MockReply } from "./model.ts";
export { start, type Setup, type TestAgent, type TestSession } from "./session.ts";
