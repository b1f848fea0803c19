import type { Task } from "../../src/tools/tool.ts";

export interface ToolKind extends Pick<Task<unknown>, "idempotent" | "readOnly" | "finishOnStop" | "signalStart"> {
  has: ("execute" | "start" | "poll" | "cancel")[];
  needsApproval?: boolean;
  /** A schedule's setup adds these four to some of its tools. */
  background?: boolean;
  verifies?: boolean;
  undoes?: boolean;
  userMayUndo?: boolean;
  /** In a schedule with files, its `toModelOutput` adds an image. */
  givesImage?: boolean;
}

const POLLED: ToolKind["has"] = ["start", "poll", "cancel"];
const kinds = {
  handler: { has: ["execute"], givesImage: true },
  idempotentHandler: { has: ["execute"], idempotent: true },
  readOnlyHandler: { has: ["execute"], readOnly: true },
  finishingHandler: { has: ["execute"], finishOnStop: true, givesImage: true },
  approvedHandler: { has: ["execute"], needsApproval: true },
  browserTool: { has: [] },
  task: { has: POLLED, givesImage: true },
  idempotentTask: { has: POLLED, idempotent: true, givesImage: true },
  finishingTask: { has: POLLED, finishOnStop: true },
  signalledTask: { has: POLLED, signalStart: true },
  approvedTask: { has: POLLED, needsApproval: true },
  webhookTask: { has: ["start", "cancel"] },
  taskWithoutCancel: { has: ["start", "poll"] },
  subAgent: { has: [] },
} satisfies Record<string, ToolKind>;

export type ToolName = keyof typeof kinds;
export const TOOL_KINDS: Record<string, ToolKind> = kinds;
export const TOOL_NAMES = Object.keys(kinds) as ToolName[];

/** The tools that have each of the features. */
export interface ToolFeatures {
  background?: ToolName[];
  verifies?: ToolName[];
  undoes?: ToolName[];
  userMayUndo?: ToolName;
}

export function kindOf({ background, verifies, undoes, userMayUndo }: ToolFeatures, tool: string): ToolKind {
  const kind = TOOL_KINDS[tool] ?? { has: [] };
  const isIn = (names?: string[]) => names?.includes(tool);
  const acts = kind.has.length > 0 && !kind.readOnly;
  return {
    ...kind,
    background: isIn(background),
    verifies: acts && isIn(verifies),
    undoes: acts && isIn(undoes),
    userMayUndo: acts && isIn(undoes) && userMayUndo === tool,
  };
}

export const TIMEOUT_MS = 25_000;
export const APPROVAL_MS = 40_000;
export const BACKGROUND_MS = 1000;
export const IDLE_MS = 12_000;
export const STEP_MS = 8000;
