/** Every word the widget shows or speaks. `{tool}` stands for a tool's title. */
export const TEXTS = {
  heading: "Assistant",
  greeting: "How can we help?",
  intro: "Ask anything, and stop at any time.",
  placeholder: "Write a message…",
  placeholderBusy: "Add a message…",
  message: "Message",
  send: "Send",
  stop: "Stop",
  open: "Open chat",
  close: "Close chat",
  unread: "New in the chat: {count}",
  unreadInList: "New",
  newChat: "New conversation",
  transcript: "Conversation",
  you: "You",
  older: "Show earlier messages",
  latest: "Go to the latest message",

  conversations: "Conversations",
  search: "Search conversations",
  noConversations: "No conversations yet.",
  noMatches: "No conversation matches.",
  listFailed: "The list could not be loaded.",
  moreConversations: "Show more",
  untitled: "Untitled",
  withPerson: "With a person",
  title: "Title",
  renameTitle: "Rename {title}",
  save: "Save",
  deleteTitle: "Delete {title}",
  deleteWarning: "Delete “{title}”? Anything that still runs or waits for approval in it is cancelled.",
  delete: "Delete",

  connecting: "Connecting…",
  online: "Online",
  reconnecting: "Reconnecting…",
  reconnectingHint: "Connection lost. The chat will catch up.",
  cannotConnect: "The chat cannot connect yet. It keeps trying, and will send what you write.",
  signedOut: "Sign in to use the chat.",
  signedOutStatus: "Signed out",
  offline: "Offline",
  handedOff: "This conversation has been passed to a person.",
  unavailable: "The chat is not available right now.",
  rateLimited: "Too many requests. Try again in a moment.",
  rateLimitedUntil: "Too many requests. Try again {time}.",
  actionFailed: "That did not go through. Try again.",
  inputChanged: "The details have changed since they were shown, so nothing was approved.",
  retry: "Try again",
  dismiss: "Dismiss",

  queued: "Queued",
  unsent: "Sends when the connection is back",
  waitsForEarlier: "Sends after the message above",
  filesLost: "Its attachments were too large to keep.",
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
  attach: "Attach files",
  removeFile: "Remove {name}",
  fileTooLarge: "{name} is too large. This message has room for {size}.",
  fileUnreadable: "{name} is empty, or could not be read.",
  attachAgain: "{name} was not kept. Attach it again.",
  copy: "Copy",
  copied: "Copied",
  page: "p. {page}",
  followUp: "Update",
  followUpOn: "Update: {tool}",
  reminder: "Reminder",

  copyReply: "Copy reply",
  rateUp: "Good reply",
  rateDown: "Bad reply",
  regenerate: "Regenerate",
  regenerateAnyway: "Regenerate anyway",
  edit: "Edit",
  editedMessage: "Your edit",
  sendEdit: "Send edit",
  alreadyHappened: "This has already happened, or may have. Going back does not undo it.",
  previousVersion: "Previous version",
  nextVersion: "Next version",

  stopping: "Stopping…",
  stopped: "Stopped",
  cancelled: "Cancelled: the turn was stopped before it finished.",
  endedByAgent: "The assistant ended this turn.",
  error: "Something went wrong, and the reply could not be finished.",
  budget: "This conversation has reached its usage limit.",
  budgetHint: "Try again later, or contact us another way.",
  budgetNewHint: "You can go on in a new conversation.",
  startNew: "Start one",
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
  callNeedsLogin: "Needs your login",
  callRunning: "Running",
  callInBackground: "Running in the background",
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
  awaitsApprovalHint: "Someone on our team has to approve this. You can leave, and the answer will be here.",
  finishedAnywayHint: "It was too late to stop this.",
  unknownHint: "It may have taken effect.",
  cancel: "Cancel",
  cancelCall: "Cancel {tool}",
  undo: "Undo",
  undoCall: "Undo {tool}",
  input: "Input",
  output: "Result",
  yes: "Yes",
  no: "No",
  truncated: "Only the start is shown.",
  approve: "Approve",
  deny: "Deny",
  reason: "Reason (optional)",
  back: "Back",
  answer: "Your answer",
  tooManyDigits: "This number has too many digits to be sent exactly.",
  submit: "Continue",
  decline: "Decline",
  logInTo: "Log in to {server} to go on.",
  connect: "Connect",
};

export type Texts = typeof TEXTS & {
  /** Titles by tool name. Otherwise `exportOrders` reads "Export orders". */
  tools?: Record<string, string>;
  /** Labels by field name, as `orderId`, or for one tool, as `refund.orderId`. Otherwise that reads "Order id". */
  fields?: Record<string, string>;
};

export function toolTitle(name: string, { tools = {} }: Texts): string {
  return own(tools, name) || humanize(name);
}

/** `title` is the one that the field's schema gives it. */
export function fieldLabel(tool: string, name: string, { fields = {} }: Texts, title?: string): string {
  return own(fields, `${tool}.${name}`) || own(fields, name) || title || humanize(name);
}

function own(labels: Record<string, string>, name: string): string | undefined {
  return Object.hasOwn(labels, name) ? labels[name] : undefined;
}

function humanize(name: string): string {
  const words = name
    .replace(/([a-z\d])([A-Z])/g, "$1 $2")
    .replace(/[_.-]+/g, " ")
    .trim()
    .toLowerCase();
  return words.charAt(0).toUpperCase() + words.slice(1);
}
