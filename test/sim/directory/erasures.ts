// The rule that nothing erased comes back. It searches the directory's tables, since a list would hide what is unlisted.
import type { Report } from "../../../src/directory/messages.ts";
import { must } from "../must.ts";
import { type Conversation, wordsIn } from "./conversation.ts";
import type { Member } from "./member.ts";
import type { SimDirectory } from "./object.ts";

const CONTENT = `
  SELECT summary AS text FROM sessions WHERE id = ?1 AND summary IS NOT NULL
  UNION ALL SELECT title FROM sessions WHERE id = ?1 AND title IS NOT NULL
  UNION ALL SELECT entry FROM calls WHERE session = ?1
  UNION ALL SELECT text FROM sessions JOIN texts ON key >> 24 = number WHERE id = ?1`;

export class Erasures {
  readonly #member: Member;
  /** The conversations that the session has erased, each with the seq of its erasure. */
  readonly #erased: { conversation: Conversation; seq: number }[] = [];
  /** The latest erasure that each directory has been told of. To one that the session has left, all is erased. */
  readonly #known = new Map<SimDirectory, number>();
  /** The directory that has been told whose the session is. */
  #knowsOwner?: SimDirectory;

  constructor(member: Member) {
    this.#member = member;
  }

  erased(conversation: Conversation, seq: number) {
    this.#erased.push({ conversation, seq });
  }

  reportTaken(directory: SimDirectory, { erasedSeq, departed, summary, ownedAt }: Report) {
    if (ownedAt !== undefined) this.#knowsOwner = directory;
    const [known, told] = [this.#known.get(directory) ?? 0, departed ? Infinity : erasedSeq];
    if (told > known) this.#known.set(directory, told);
    if (told < known && summary) directory.sim.reached("a report came after its session's erasure");
    if (summary && directory === this.#member.directory && this.#member.isOwnerErased)
      directory.sim.reached("a report came after its owner's erasure");
  }

  check(directory: SimDirectory) {
    const member = this.#member;
    const known = directory === this.#knowsOwner && member.isOwnerErased ? Infinity : this.#known.get(directory);
    if (!known) return;
    const stored = directory.disk.all<{ text: string }>(CONTENT, member.id).map(({ text }) => text);
    if (!stored.length) return;
    must(known < Infinity, () => `${directory.name} keeps nothing of ${member.id}, and not ${stored[0]}`);
    // A client may send the same input again, after the erasure.
    const later = this.#erased.filter(({ seq }) => seq > known).map(({ conversation }) => conversation);
    const allowed = wordsIn([...later, member.conversation].flatMap(contentOf));
    const gone = wordsIn(this.#erased.map(({ conversation }) => conversation).flatMap(contentOf));
    for (const word of wordsIn(stored))
      must(allowed.has(word) || !gone.has(word), `${word} was erased, and never comes back to ${directory.name}`);
  }
}

function contentOf({ texts, titles, calls }: Conversation) {
  return [...texts, ...titles, JSON.stringify([...calls.values()])];
}
