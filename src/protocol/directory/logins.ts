import * as z from "zod";
import { schemaFor } from "../schema-for.ts";
import { Id } from "../shapes/basics.ts";

/** An owner's login to an MCP server. */
export type Login = {
  /** The `id` of the MCP source. */
  server: string;
  /** The origin of the server's URL. */
  origin: string;
  /** The OAuth scopes that the login has. */
  scopes: string[];
  /** When the owner logged in, as an ISO time. */
  connectedAt: string;
};
export const Login: z.ZodType<Login, Login> = schemaFor<Login>()(
  z.object({ server: z.string(), origin: z.string(), scopes: z.array(z.string()), connectedAt: z.string() }),
);

/** All of one owner's logins. */
export type LoginList = {
  /** In the order of their servers' ids. */
  logins: Login[];
};
export const LoginList: z.ZodType<LoginList, LoginList> = schemaFor<LoginList>()(z.object({ logins: z.array(Login) }));

/** Whose logins a request is about. */
export type LoginsQuery = {
  /** The tenant. Only the API key needs it, and a client may have been given it already. */
  tenant?: string;
  /** The owner. Only the API key needs it. */
  owner?: string;
};

/** What became of a login that was disconnected. */
export type Disconnected = {
  /** Whether the authorization server confirmed that it has revoked the tokens. They are deleted either way. */
  revoked: boolean;
};
export const Disconnected: z.ZodType<Disconnected, Disconnected> = schemaFor<Disconnected>()(
  z.object({ revoked: z.boolean() }),
);

/** `browser` is what the connect page has told the window that opened it. */
export type BeginLoginBody = { callId: string; browser: string };
export const BeginLoginBody: z.ZodType<BeginLoginBody, BeginLoginBody> = z.strictObject({
  callId: Id,
  browser: z.string().regex(/^[\w-]{43}$/, "Expected the value that the connect page has posted"),
});
