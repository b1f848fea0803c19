/** The broken rules, and a count of what has happened. */
export class Findings {
  readonly faults = new Set<string>();
  readonly #counts = new Map<string, Map<string, number>>();

  add(faults: Iterable<string>) {
    for (const fault of faults) this.faults.add(fault);
  }

  count(subject: string, kind: string) {
    const kinds = this.#counts.get(subject) ?? new Map<string, number>();
    this.#counts.set(subject, kinds.set(kind, (kinds.get(kind) ?? 0) + 1));
  }

  /** One line for each subject, with the commonest kinds first. */
  summary() {
    return [...this.#counts].map(([subject, kinds]) => {
      const sorted = [...kinds].sort(([, a], [, b]) => b - a);
      return `${subject}: ${sorted.map(([kind, count]) => `${count} ${kind}`).join(", ")}`;
    });
  }
}
