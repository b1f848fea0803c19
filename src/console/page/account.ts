import { type Context, createContext } from "preact";
import { useContext } from "preact/hooks";
import { BelayError, type DirectoryClient } from "../../client/index.ts";
import type { Scope } from "../../protocol/tokens.ts";
import type { Login } from "./login.ts";
import { directoryFor, type Staff } from "./staff.ts";

/** The person who is signed in, as every screen needs them. */
export interface Account {
  subject: string;
  tenant: string;
  scopes: Scope[];
  directory: DirectoryClient;
  may: (scope: Scope) => boolean;
  signOut: () => void;
  /** Rejects unless a request would still be made as this person. */
  confirm: () => Promise<void>;
  /** Gets each request's error, since any of them can be the first to find that the sign-in has expired. */
  onError: (error: unknown) => void;
}

export function accountOf(staff: Staff, login: Login): Account {
  const { subject, tenant, scopes, token } = staff;
  return {
    subject,
    tenant,
    scopes,
    directory: directoryFor(token, tenant),
    may: (scope) => scopes.includes(scope),
    signOut: () => login.signOut(),
    confirm: () => login.confirm(staff),
    onError(error) {
      if (error instanceof BelayError && error.status === 401) void login.check();
    },
  };
}

export const AccountContext: Context<Account | undefined> = createContext<Account | undefined>(undefined);

export function useAccount(): Account {
  return useContext(AccountContext)!;
}
