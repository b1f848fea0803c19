// All that the Worker knows of a directory. The code behind it comes with the `directory` option.
import type * as z from "zod";
import type { Grant } from "../access/grant.ts";
import type { TokenBody } from "../protocol/tokens.ts";

export interface DirectoryApi<Route> {
  routes: Record<string, Route>;
  /** Takes a token for an owner or for staff too. */
  TokenBody: z.ZodType<TokenBody>;
  /** Checks the tenant and the owner that the app's `authorize` has named, if it has. */
  tenancyOf: (authorization: object) => Pick<Grant, "tenant" | "owner">;
  hasOwner: (session: Fetcher) => Promise<boolean>;
}
