// A session's side of the directory, in the shape that the runtime takes.
import { type Grant, KEY_GRANT, permitOnSession } from "../../access/grant.ts";
import { refuseIfClosed } from "../../core/erase.ts";
import type { FilingCommand, TenantStatus } from "../../core/filing/records.ts";
import { checkGuestStorage } from "../../durable/guest-storage.ts";
import type { Runtime } from "../../durable/runtime.ts";
import { OwnerBody, type Summary, TitleBody } from "../../protocol/directory/sessions.ts";
import { validate } from "../../protocol/validate.ts";
import type { DirectoryLink } from "../../work/directory-link.ts";
import { answerLogins, authorize } from "../logins/session.ts";
import type { Report, SessionMessage } from "../messages.ts";
import { summaryFor } from "../redact.ts";
import { departureReport } from "./report.ts";
import { Reporter, type SendReport } from "./reporter.ts";
import { reserve } from "./reserve.ts";
import { FILING_RULES } from "./rules.ts";
import { summaryOf } from "./summary.ts";

export function createLink(session: Runtime, send: SendReport): DirectoryLink {
  const reporter = new Reporter(session, send);

  async function change(command: FilingCommand): Promise<Summary> {
    session.dispatch({ type: "filing", ...command });
    const summary = summaryOf(session.state, reporter.filing);
    await reporter.flush();
    // The session may only now have heard that its owner was erased.
    refuseIfClosed(session.state.head);
    return summary;
  }

  async function setTitle(grant: Grant, title: string): Promise<Summary> {
    permitOnSession(grant, session.state.head);
    checkGuestStorage(session, grant, "setTitle", { title });
    return summaryFor(grant, await change({ action: "setTitle", title }), title);
  }

  function hear(status: TenantStatus): Report {
    const { state } = session;
    session.dispatch({ type: "filing", action: "hear", status });
    if (reporter.filing.tenant === status.tenant) return reporter.build({ wholeReceipt: true });
    return departureReport(state, state.get("departure") ?? { seq: state.head.seq, charges: [] });
  }

  return {
    rules: FILING_RULES,
    reserve: (request, signal) => reserve(session, reporter, request, signal),
    deliver: (consumer, signal) => reporter.deliver(consumer, signal),
    stateChanged() {
      // The session may have been erased with its owner, which no operation of its own has asked for.
      if (session.state.head.closed) session.screener?.erase({ forever: true });
      reporter.stateChanged();
    },
    setOwner: (body) => change({ action: "setOwner", ...validate(OwnerBody, body) }),
    setTitle: (body) => setTitle(KEY_GRANT, validate(TitleBody, body).title),
    async receive(given) {
      const message = given as SessionMessage;
      if (message.action === "authorize") return authorize(session, message.callId, message);
      if (message.action === "loggedIn") return answerLogins(session, message.callIds);
      if (message.action === "hasOwner") return reporter.filing.owner !== undefined;
      if (message.action === "hear") return hear(message.status);
      return message.action === "setTitle" ? setTitle(message.grant, message.title) : change(message);
    },
  };
}
