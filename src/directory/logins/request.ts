import { callDirectory } from "../endpoints.ts";
import type { Home } from "../messages.ts";
import type { LoginMethod, Logins } from "./logins.ts";

/** Calls a method of a tenant's `Logins`, in its directory's object. */
export function callLogins<Name extends LoginMethod>(
  env: unknown,
  home: Home,
  method: Name,
  args: Parameters<Logins[Name]>[0],
  depth?: number,
): Promise<Awaited<ReturnType<Logins[Name]>>> {
  return callDirectory(env, home, "logins", { method, args }, depth) as never;
}
