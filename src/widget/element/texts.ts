/** Every word the widget shows or speaks. `{tool}` stands for a tool's title. */
export const TEXTS = {
  heading: "Assistant",
  greeting: "How can we help?",
  intro: "Ask anything, and stop at any time.",
  placeholder: "Write a message…",
  placeholderBusy: "Write the next message…",
  message: "Message",
  send: "Send",
  stop: "Stop",
  open: "Open chat",
  close: "Close chat",
  newChat: "New conversation",
  transcript: "Conversation",
  you: "You",
  older: "Show earlier messages",
  latest: "Go to the latest message",

  connecting: "Connecting…",
  online: "Online",
  reconnecting: "Reconnecting…",
  reconnectingHint: "Connection lost. The chat will catch up.",
  offline: "Offline",
  handedOff: "This conversation has been passed to a person.",
  unavailable: "The chat is not available right now.",
  rateLimited: "Too many requests. Try again in a moment.",
  actionFailed: "That did not go through. Try again.",
  retry: "Try again",
  dismiss: "Dismiss",

  queued: "Queued",
  unsent: "Sends when the connection is back",
  notSent: "Not sent.",
  tooLarge: "The message is too long.",
  remove: "Remove",
  removed: "Removed. The assistant never saw it.",
  working: "Working…",
  thinking: "Thinking…",
  reasoning: "Reasoning",
  sources: "Sources",
  file: "Attachment",
  image: "Image",
  copy: "Copy",
  copied: "Copied",

  stopping: "Stopping…",
  stopped: "Stopped",
  cancelled: "Cancelled: the turn was stopped before it finished.",
  endedByAgent: "The assistant ended this turn.",
  error: "Something went wrong, and the reply could not be finished.",
  budget: "This conversation has reached its usage limit.",
  length: "The reply reached its length limit.",
  max_rounds: "The assistant reached its limit of steps.",

  talk: "Start a voice conversation",
  voice: "Voice conversation",
  voiceEnded: "Voice conversation ended",
  listening: "Listening…",
  speaking: "Speaking…",
  muted: "Muted",
  mute: "Mute",
  unmute: "Unmute",
  hangUp: "End",
  noMicrophone: "The microphone could not be used. Check this site's permission.",

  callChecking: "Checking",
  callNeedsApproval: "Needs your approval",
  callAwaitsApproval: "Waiting for approval",
  callNeedsAnswer: "Needs your answer",
  callRunning: "Running",
  callDone: "Done",
  callFailed: "Failed",
  callDenied: "Denied",
  callNotStarted: "Never started",
  callStopping: "Stopping",
  callStopped: "Stopped",
  callFinishedAnyway: "Finished anyway",
  callUnknown: "Unknown",
  callNoEffect: "Had no effect",
  callUndoing: "Undoing",
  callUndone: "Undone",
  callUndoFailed: "Could not be undone",
  callTimedOut: "It ran out of time.",
  callInterrupted: "It was interrupted.",
  finishedAnywayHint: "It was too late to stop this.",
  unknownHint: "It may have taken effect.",
  cancel: "Cancel",
  cancelCall: "Cancel {tool}",
  undo: "Undo",
  undoCall: "Undo {tool}",
  input: "Input",
  output: "Result",
  truncated: "Only the start is shown.",
  approve: "Approve",
  deny: "Deny",
  reason: "Reason (optional)",
  back: "Back",
  answer: "Your answer",
  submit: "Continue",
  decline: "Decline",
};

export type Texts = typeof TEXTS & {
  /** Titles by tool name. Otherwise `exportOrders` reads "Export orders". */
  tools?: Record<string, string>;
};

export function toolTitle(name: string, { tools = {} }: Texts): string {
  return (Object.hasOwn(tools, name) && tools[name]) || humanize(name);
}

export function humanize(name: string): string {
  const words = name
    .replace(/([a-z\d])([A-Z])/g, "$1 $2")
    .replace(/[_.-]+/g, " ")
    .trim()
    .toLowerCase();
  return words.charAt(0).toUpperCase() + words.slice(1);
}
