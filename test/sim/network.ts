// Messages between objects. They can be late, lost, or arrive after their sender gave up.
import type { EndpointRequests } from "../../src/access/endpoints.ts";
import { runOperation } from "../../src/durable/operations/handlers.ts";
import { Refusal } from "../../src/protocol/errors.ts";
import { toJson } from "../../src/protocol/json.ts";
import { receiveFromPeer } from "../../src/work/sub-agents.ts";
import type { PeerMessage } from "../../src/work/context.ts";
import type { Host } from "./host.ts";
import { must } from "./must.ts";
import type { SimObject } from "./object.ts";

/** The platform allows 16, and the rest is left to an app's own Workers. */
const MAX_DEPTH = 11;

/** A message that `hangs` never arrives, and its sender is never told. */
export type Fate = "arrives" | "lost" | "seems lost" | "arrives twice" | "hangs";

interface Message<Code, Answer> {
  what: string;
  /** The receiver's name. */
  name: string;
  to: () => Host<Code>;
  fate: () => Fate;
  receive: (runtime: Code) => Promise<Answer>;
}

export function transmit<Code, Answer>(from: Host, { what, name, to, fate, receive }: Message<Code, Answer>) {
  const { sim, runtime: sender } = from;
  const depth = from.depth + 1;
  must(depth <= MAX_DEPTH, `A chain of messages is never ${depth} deep`);
  if (depth === MAX_DEPTH) sim.reached("the deepest message");
  const { promise, resolve, reject } = Promise.withResolvers<Answer>();

  const back = (how: string, settle: () => void) =>
    sim.later(
      () => from.turn(`its ${what} to ${name} ${how}`, settle),
      () => from.runtime !== sender,
    );
  const broken = () => back("fails", () => reject(new Error("Network connection lost.")));

  const arrive = (host: Host<Code>, runtime: Code) => {
    const answer = (settle: () => void) =>
      host.output(() => {
        host.crashListeners.delete(broken);
        back("is answered", settle);
      });
    host.crashListeners.add(broken);
    host.depth = depth;
    receive(runtime).then(
      (value) => answer(() => resolve(toJson(value) as Answer)),
      (error: unknown) => answer(() => reject(error instanceof Refusal ? error : new Error("Internal error."))),
    );
  };

  from.output(() => {
    const drawn = fate();
    if (drawn === "lost" || drawn === "seems lost") broken();
    if (drawn === "lost" || drawn === "hangs") return;
    const host = to();
    const deliver = () => host.turn(`${what} from ${from.name}`, (runtime) => arrive(host, runtime));
    sim.later(deliver);
    if (drawn === "arrives twice") sim.later(deliver);
  });
  return promise;
}

/** A message between a parent and its sub-agent. */
export function post(from: SimObject, name: string, endpoint: "peer" | "verb", body: unknown, statedDepth?: number) {
  const { world } = from;
  const message = toJson(body) as unknown as PeerMessage & EndpointRequests["verb"];
  return transmit(from, {
    what: endpoint === "peer" ? message.type : message.verb,
    name,
    to: () => world.object(name),
    fate() {
      const { depth, until = 0 } = world.partition ?? {};
      if (world.now < until && name.startsWith("/") && name.split("_").length === depth) return "lost";
      return world.random.weighted({ arrives: 18, lost: 1, "seems lost": 1 });
    },
    receive(runtime): Promise<unknown> {
      runtime.depth.receivedFromPeer(statedDepth);
      if (endpoint === "peer") return receiveFromPeer(runtime, message);
      return runOperation(runtime, message.grant, message.verb, message.args);
    },
  });
}
