export { testInvocation, type TestInvocation } from "./invocation.ts";
export { scriptedModel, type Script, type ScriptReply, type ScriptStep } from "./model.ts";
export type { ScriptRequest, ToolAnswer } from "./request.ts";
export { testSession, type TestSession } from "./session.ts";
export { stopAtEachStep, type Play, type Scenario } from "./stops.ts";
