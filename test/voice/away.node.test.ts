// The deadline of an absent client, decided by the real engine over a clock that the test moves.
import { expect, test } from "vitest";
import { endingOf, findRun } from "../../src/core/runs/read.ts";
import { Engine } from "../../src/durable/engine.ts";
import { Journal } from "../../src/durable/storage/journal.ts";
import { DEFAULT_LIMITS } from "../../src/protocol/limits.ts";
import { CountingStorage } from "../core/history/history.ts";

class Conversation {
  now = 0;
  alarm = Infinity;
  readonly #storage = new CountingStorage();
  #journal!: Journal;
  #engine!: Engine;

  constructor() {
    this.restart();
    this.#engine.dispatch({ type: "startVoice", runId: "talk", caller: { id: "ada", claims: {} } });
  }

  get stopReason() {
    return endingOf(this.#journal, findRun(this.#journal, "talk")!)?.stopReason;
  }

  restart() {
    this.#journal = new Journal(this.#storage, "session");
    const host = {
      journal: this.#journal,
      limits: DEFAULT_LIMITS,
      now: () => this.now,
      setAlarm: (at: number) => (this.alarm = at),
      deadline: () => Infinity,
      publish: () => {},
      perform: () => new Promise<never>(() => {}),
      crash: (error: unknown) => expect.unreachable(String(error)),
    };
    this.#engine = new Engine(host, this.alarm);
  }

  report(at: number, awayMs?: number) {
    this.now = at;
    this.#engine.dispatch({ type: "voicePresence", runId: "talk", awayMs });
  }

  ringAlarm() {
    this.now = this.alarm;
    this.alarm = Infinity;
    this.#engine.alarmRang();
  }
}

test("the alarm ends a conversation whose client stays away, and a restart does not renew its time", () => {
  const conversation = new Conversation();
  conversation.report(1000, 3000);
  conversation.restart();
  conversation.report(2500, 3000);
  expect([conversation.alarm, conversation.stopReason]).toEqual([4000, undefined]);
  conversation.ringAlarm();
  expect([conversation.alarm, conversation.stopReason]).toEqual([Infinity, "completed"]);
});

test("a client that comes back has the whole time again when it next leaves", () => {
  const conversation = new Conversation();
  conversation.report(1000, 3000);
  conversation.report(2000);
  conversation.ringAlarm();
  expect([conversation.now, conversation.stopReason]).toEqual([4000, undefined]);
  conversation.report(5000, 3000);
  expect(conversation.alarm).toBe(8000);
});

test("a new limit counts from when the client left", () => {
  const conversation = new Conversation();
  conversation.report(1000, 8000);
  conversation.report(2000, 3000);
  expect(conversation.alarm).toBe(4000);
});
