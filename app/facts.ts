// What the offline model knows of its calls. It reads only its prompt, as a real model would.
import type { ScriptRequest } from "belay-agents/testing";

export interface Fact {
  tool: string;
  /** The call's input, as JSON. */
  input: string;
  text: string;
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

export function readPrompt({ prompt, notes, answers }: ScriptRequest): Knowledge {
  let known: Knowledge = { facts: [], reminders: [], isAsked: false };
  let inputs: string[] = [];
  const [unreadNotes, unreadAnswers] = [[...notes], [...answers]];

  function readNote(note: string): void {
    const subject = REMINDER.exec(note)?.[1];
    if (subject) known.reminders.push(JSON.parse(subject) as string);
    const [, tool, input = "", news = ""] = NEWS.exec(note) ?? [];
    if (!tool) return;
    const outdated = known.facts.findLast((fact) => fact.tool === tool && fact.input === input);
    const text = `It ${news.replaceAll(/<\/?data>/g, "")}`;
    known.facts = [...known.facts.filter((fact) => fact !== outdated), { tool, input, text, isNew: true }];
  }

  for (const { role, content } of prompt) {
    if (role === "assistant") {
      known = { facts: known.facts.map((fact) => ({ ...fact, isNew: false })), reminders: [], isAsked: false };
      inputs = content.flatMap((part) => (part.type === "tool-call" ? JSON.stringify(part.input) : []));
    } else if (role === "tool") {
      for (const part of content) {
        if (part.type !== "tool-result") continue;
        const answer = unreadAnswers.shift()?.text ?? "";
        const text = part.output.type === "json" ? `It has finished, and returned: ${answer}` : answer;
        known.facts.push({ tool: part.toolName, input: inputs.shift() ?? "", text, isNew: true });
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
