// Messages between a parent's object and its sub-agents'. They can be late, lost, or arrive after their sender gave up.
import type { EndpointRequests } from "../../src/access/endpoints.ts";
import type { Runtime } from "../../src/durable/runtime.ts";
import { runOperation } from "../../src/durable/operations/handlers.ts";
import { Refusal } from "../../src/protocol/errors.ts";
import { toJson } from "../../src/protocol/json.ts";
import { receiveFromPeer } from "../../src/work/sub-agents.ts";
import type { PeerMessage } from "../../src/work/context.ts";
import { must } from "./must.ts";
import type { SimObject } from "./object.ts";

/** The platform allows 16, and the rest is left to an app's own Workers. */
const MAX_DEPTH = 11;

export function post(from: SimObject, name: string, endpoint: "peer" | "verb", body: unknown, statedDepth?: number) {
  const { world, runtime: sender } = from;
  const depth = from.depth + 1;
  must(depth <= MAX_DEPTH, `A chain of messages is never ${depth} deep`);
  if (depth === MAX_DEPTH) world.reached("the deepest message");
  const message = toJson(body) as unknown as PeerMessage & EndpointRequests["verb"];
  const what = endpoint === "peer" ? message.type : message.verb;
  const { promise, resolve, reject } = Promise.withResolvers<unknown>();

  const back = (how: string, settle: () => void) =>
    world.later(
      () => from.turn(`its ${what} to ${name} ${how}`, settle),
      () => from.runtime !== sender,
    );
  const broken = () => back("fails", () => reject(new Error("Network connection lost.")));

  const receive = (to: SimObject, runtime: Runtime) => {
    const answer = (settle: () => void) =>
      to.output(() => {
        to.crashListeners.delete(broken);
        back("is answered", settle);
      });
    to.crashListeners.add(broken);
    to.depth = depth;
    runtime.depth.receivedFromPeer(statedDepth);
    (endpoint === "peer"
      ? receiveFromPeer(runtime, message)
      : runOperation(runtime, message.grant, message.verb, message.args)
    ).then(
      (value) => answer(() => resolve(toJson(value))),
      (error: unknown) => answer(() => reject(error instanceof Refusal ? error : new Error("Internal error."))),
    );
  };

  from.output(() => {
    const fate = world.random.weighted({ arrives: 18, lost: 1, "seems lost": 1 });
    if (fate !== "arrives") broken();
    if (fate === "lost") return;
    const to = world.object(name);
    world.later(() => to.turn(`${what} from ${from.name}`, (runtime) => receive(to, runtime)));
  });
  return promise;
}
