// The OpenAPI document, from the route table and the schemas that check requests.
import * as z from "zod";
import { IssuedToken, SessionTokenBody } from "../protocol/tokens.ts";
import { STATUS } from "../protocol/errors.ts";
import { LiveFrame, StoredEvent } from "../protocol/frames.ts";
import { Call } from "../protocol/shapes/call.ts";
import { RunInput } from "../protocol/shapes/input.ts";
import { AgentResult } from "../protocol/shapes/result.ts";
import { Round } from "../protocol/shapes/round.ts";
import { Run } from "../protocol/shapes/run.ts";
import { SessionInfo } from "../protocol/shapes/session.ts";
import { Usage } from "../protocol/shapes/usage.ts";
import { Guest } from "./guests.ts";
import { QUERIES } from "./query.ts";
import type { Route } from "./route.ts";
import { ROUTES, SESSION } from "./routes.ts";
import type { DirectoryApi } from "./directory-api.ts";

const SCHEMAS = "#/components/schemas/";

/** `url` is where the document was asked for, which tells where the Worker is mounted. */
export function describeApi(url: string, directory?: DirectoryApi<Route>): object {
  const Refusal = z.object({ error: z.object({ code: z.enum(Object.keys(STATUS)), message: z.string() }) });
  const shapes = { AgentResult, Call, Round, Run, RunInput, SessionInfo, Usage, StoredEvent, LiveFrame, Refusal };
  const registry = z.registry<{ id: string }>();
  for (const [id, schema] of Object.entries(shapes)) registry.add(schema, { id });

  function content(id: string, bodies: (z.ZodType | string)[]): object | undefined {
    const types = bodies.map((body) => {
      if (typeof body === "string") return [body, {}];
      if (!registry.has(body)) registry.add(body, { id });
      return ["application/json", { schema: { $ref: SCHEMAS + registry.get(body)?.id } }];
    });
    return types.length ? Object.fromEntries(types) : undefined;
  }

  const paths: Record<string, Record<string, object>> = {};
  function add(operationId: string, route: Route, more = {}): void {
    const { method, path, summary, query = [], body, responses, isPublic } = route;
    const name = operationId.replace(/./, (first) => first.toUpperCase());
    const inPath = Array.from(path.matchAll(/:(\w+)/g), ([, name]) => ({ name, in: "path", required: true }));
    const responseEntries = Object.entries(responses).map(([status, bodies]) => [
      status,
      { description: "Success", content: content(`${name}Response`, bodies) },
    ]);
    (paths[path.replace(/:(\w+)/g, "{$1}")] ??= {})[method.toLowerCase()] = {
      operationId,
      summary,
      parameters: [
        ...inPath.map((parameter) => ({ ...parameter, schema: { type: "string" } })),
        ...query.map(queryParameter),
      ],
      requestBody: body && { required: !body.safeParse({}).success, content: content(`${name}Request`, [body]) },
      responses: { ...Object.fromEntries(responseEntries), default: { $ref: "#/components/responses/Refusal" } },
      security: isPublic && [],
      ...more,
    };
  }

  const method = "POST";
  add("createToken", {
    method,
    path: "/v1/tokens",
    summary: "Issue a token",
    body: directory?.TokenBody ?? SessionTokenBody,
    responses: { 200: [IssuedToken] },
  });
  add(
    "createGuest",
    { method, path: "/v1/guests", summary: "Start a guest session, or renew its token", responses: { 200: [Guest] } },
    { security: [{}, { bearer: [] }] },
  );
  for (const [id, route] of Object.entries(ROUTES)) add(id, { ...route, path: SESSION + route.path });
  for (const [id, route] of Object.entries(directory?.routes ?? {})) add(id, route);

  // As input, a response's objects stay open to new fields, and a request's stay strict.
  const { schemas } = z.toJSONSchema(registry, { io: "input", uri: (id) => SCHEMAS + id });
  const bare = Object.entries(schemas).map(([id, { $id: _id, $schema: _schema, ...schema }]) => [id, schema]);
  return {
    openapi: "3.1.0",
    info: { title: "Belay", version: "1" },
    servers: [{ url: new URL(url).pathname.replace(/\/v1\/openapi\.json\/?$/, "") || "/" }],
    security: [{ bearer: [] }],
    paths,
    components: {
      securitySchemes: { bearer: { type: "http", scheme: "bearer", description: "The API key, or a session token" } },
      responses: { Refusal: { description: "Refused", content: content("Refusal", [Refusal]) } },
      schemas: Object.fromEntries(bare),
    },
  };
}

function queryParameter(given: NonNullable<Route["query"]>[number]): object {
  const { name, required, ...schema } =
    typeof given === "string" ? { name: given, required: undefined, ...QUERIES[given] } : given;
  return { name, in: "query", required, schema };
}
