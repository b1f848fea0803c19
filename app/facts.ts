// What the offline model knows of its calls. It reads only its prompt, as a real model would.
import type { ScriptRequest } from "belay-agents/testing";

export interface Fact {
  tool: string;
  input: Record<string, string | number>;
  outcome: "done" | "undone" | "awaiting approval" | "running" | "denied" | "no effect" | "unknown" | "failed";
  /** What a call that is done returned. */
  output?: unknown;
  /** Why a call failed or was denied, if that is known. */
  reason: string;
  /** The model has not replied since it was told this. */
  isNew: boolean;
}

export interface Knowledge {
  /** The latest word on each call, oldest first. */
  facts: Fact[];
  /** The subjects of the reminders that have just come due. */
  reminders: string[];
  /** The user has spoken since the last reply. */
  isAsked: boolean;
}

const NEWS = /^The earlier call to "(\w+)" with <data>(.*?)<\/data> (.*)/;
const REMINDER = /^A reminder is due\. Its subject is: (".*")$/;

/** The runtime's words for a call that has no output. */
const OUTCOMES: [RegExp, Fact["outcome"]][] = [
  [/^was undone/, "undone"],
  [/^The tool call is waiting for approval/, "awaiting approval"],
  [/^The tool call (is still running|.*still finishing)/, "running"],
  [/^The tool call was denied/, "denied"],
  [/^(The tool call.*)?(had no effect|never started)/, "no effect"],
  [/^(The tool call|gave an error).*may have taken effect/, "unknown"],
  [/^Error: /, "failed"],
];

function readOutcome(text: string): Pick<Fact, "outcome" | "output" | "reason"> {
  const outcome = OUTCOMES.find(([words]) => words.test(text))?.[1];
  if (outcome) return { outcome, reason: /(?:Reason|Error): (.*)/.exec(text)?.[1] ?? "" };
  return { outcome: "done", output: parse(text), reason: "" };
}

function parse(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

export function readPrompt({ prompt, notes, answers }: ScriptRequest): Knowledge {
  let known: Knowledge = { facts: [], reminders: [], isAsked: false };
  let inputs: Fact["input"][] = [];
  const [unreadNotes, unreadAnswers] = [[...notes], [...answers]];

  function readNote(note: string): void {
    const subject = REMINDER.exec(note)?.[1];
    if (subject) known.reminders.push(JSON.parse(subject) as string);
    const [, tool, input = "", news = ""] = NEWS.exec(note) ?? [];
    if (!tool) return;
    const outdated = known.facts.findLast((fact) => fact.tool === tool && JSON.stringify(fact.input) === input);
    const data = /^has (?:finished, and returned|no output\. [^<]*): <data>(.*)<\/data>/.exec(news)?.[1];
    const outcome = readOutcome(data === undefined ? news : news.startsWith("has no") ? String(parse(data)) : data);
    const fact = { tool, input: parse(input) as Fact["input"], ...outcome, isNew: true };
    known.facts = [...known.facts.filter((other) => other !== outdated), fact];
  }

  for (const { role, content } of prompt) {
    if (role === "assistant") {
      known = { facts: known.facts.map((fact) => ({ ...fact, isNew: false })), reminders: [], isAsked: false };
      inputs = content.flatMap((part) => (part.type === "tool-call" ? [part.input as Fact["input"]] : []));
    } else if (role === "tool") {
      for (const part of content) {
        if (part.type !== "tool-result") continue;
        const outcome = readOutcome(unreadAnswers.shift()?.text ?? "");
        known.facts.push({ tool: part.toolName, input: inputs.shift() ?? {}, ...outcome, isNew: true });
      }
    } else if (role === "user") {
      // A user's text cannot begin with a note's mark, since that is escaped.
      const [first] = content;
      if (first?.type === "text" && first.text.startsWith("<app_note>")) readNote(unreadNotes.shift() ?? "");
      else known.isAsked = true;
    }
  }
  return known;
}
