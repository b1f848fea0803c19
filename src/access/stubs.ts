// The one place that makes stubs, so that every object is placed in the same way.
import { messageOf, Refusal } from "../protocol/errors.ts";
import { isRecord } from "../protocol/json.ts";
import type { Placement } from "../protocol/placement.ts";

/** The stub of the object with this name or id. */
export function stubOf(
  env: unknown,
  binding: string,
  object: { name: string } | { id: string },
  { jurisdiction, locationHint }: Placement = {},
): DurableObjectStub {
  const find = (namespace: DurableObjectNamespace): DurableObjectStub =>
    "id" in object
      ? namespace.get(namespace.idFromString(object.id))
      : namespace.getByName(object.name, locationHint && { locationHint });
  const namespace = namespaceOf(env, binding);
  try {
    return find(jurisdiction ? namespace.jurisdiction(jurisdiction) : namespace);
  } catch (error) {
    // Local workerd has no jurisdictions. Any other failure must not let data out of one.
    if (!messageOf(error).includes("not implemented in workerd")) throw error;
    return find(namespace);
  }
}

function namespaceOf(env: unknown, binding: string): DurableObjectNamespace {
  const namespace = isRecord(env) && env[binding];
  if (isRecord(namespace) && "getByName" in namespace) return namespace as unknown as DurableObjectNamespace;
  throw new Refusal("not_configured", `No Durable Object is bound as ${binding}. Add the binding to wrangler.toml.`);
}
