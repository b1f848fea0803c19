import type { Context } from "hono";
import { callSession, type EndpointRequests, readAnswer } from "../access/endpoints.ts";
import type { Grant } from "../access/grant.ts";
import { stubOf } from "../access/stubs.ts";
import type { Answer, OperationName } from "../protocol/operations.ts";
import { validate } from "../protocol/validate.ts";
import { Refusal } from "../protocol/errors.ts";
import type { Limits } from "../protocol/limits.ts";
import { Id } from "../protocol/shapes/basics.ts";
import { identify } from "./authenticate.ts";
import { readBody } from "./body.ts";
import type { WorkerOptions } from "./options.ts";
import * as z from "zod";
import { validTraceparent } from "../protocol/traceparent.ts";

/** One authenticated request to one session. */
export interface SessionRequest {
  c: Context;
  sessionId: string;
  grant: Grant;
  body: () => Promise<unknown>;
  /** Calls one of the Durable Object's internal endpoints. A refusal comes back as a response. */
  callSession: <Endpoint extends keyof EndpointRequests>(
    endpoint: Endpoint,
    body: EndpointRequests[Endpoint],
  ) => Promise<Response>;
  /** Runs an operation and returns its result. A refusal is thrown. */
  call: <Name extends OperationName>(operation: Name, args: unknown) => Promise<Answer<Name>>;
}

const Path = z.object({ sessionId: Id });

/** Returns a function that authenticates an HTTP request, and binds it to the session that its path names. */
export function sessionAuthenticator<Env>(options: WorkerOptions<Env>): (c: Context) => Promise<SessionRequest> {
  const { binding = "SESSION", jurisdiction, locationHint } = options;
  // The limits are the agent's, and the same for all its objects, so they are asked for once.
  let limits: Limits | undefined;
  const placement = { jurisdiction, locationHint };

  return async (c) => {
    const request = c.req.raw;
    const env = c.env as Env;
    const idInPath = (): string => validate(Path, c.req.param()).sessionId;
    const grant = await identify(request, env, options, idInPath);
    const sessionId = idInPath();
    if ((grant.sessionId ?? sessionId) !== sessionId)
      throw new Refusal("forbidden", "This token is for another session.");

    const stub = stubOf(env, binding, { name: sessionId }, placement);
    const traceparent = validTraceparent(c.req.header("traceparent"));
    const post: SessionRequest["callSession"] = (endpoint, body) =>
      callSession(stub, endpoint, body, { sessionId, placement, traceparent, forTenant: grant.tenant !== undefined });
    return {
      c,
      sessionId,
      grant,
      body: async () => readBody(request, (limits ??= (await readAnswer(await post("limits", null))) as Limits)),
      callSession: post,
      call: (operation, args) => post("verb", { grant, verb: operation, args }).then(readAnswer) as never,
    };
  };
}
