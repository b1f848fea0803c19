// All that the runtime knows of a directory. The code behind it comes with the agent's `directory` setting.
import type { FilingRules } from "../core/change.ts";
import type { Consumer } from "../core/outbox/records.ts";
import type { Delivery } from "../core/outcomes.ts";
import type { ModelRequest } from "../core/runs/records.ts";
import type { Summary } from "../protocol/directory/sessions.ts";
import type { OwnerLogins } from "../tools/logins.ts";

/** A session's link to its tenant's directory, while its object is awake. */
export interface DirectoryLink {
  rules: FilingRules;
  /** For tool sources. Absent where the directory is simulated. */
  logins?: OwnerLogins;
  /** Asks whether this request may be made, and holds its share of the budget. A halt fires the signal. */
  reserve: (request: PlannedRequest, signal: AbortSignal) => Promise<boolean>;
  /** Reports the events after the consumer's cursor. */
  deliver: (consumer: Consumer, signal: AbortSignal) => Promise<Delivery>;
  /** Answers a message from the Worker or from the directory. */
  receive: (message: unknown) => Promise<unknown>;
  /** The session's operations over RPC. */
  setOwner: (body: unknown) => Promise<Summary>;
  setTitle: (body: unknown) => Promise<Summary>;
  /** A decision has been stored. */
  stateChanged: () => void;
}

export interface PlannedRequest extends Pick<ModelRequest, "tokens" | "price"> {
  maxOutputTokens?: number;
}
