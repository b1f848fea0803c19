import type { Summary } from "../../client/index.ts";
import { useAccount } from "./account.ts";
import { usePolled } from "./requests.ts";

/** A session's title, owner and state, or null if the tenant lists no session with this id. Undefined until read. */
export function useSummary(id: string | undefined, everyMs = 60_000): Summary | null | undefined {
  const { directory } = useAccount();
  const isId = !!id && /^[^/\p{Cc}]{1,200}$/u.test(id);
  return usePolled(
    async () => (isId ? ((await directory.listSessions({ id })).sessions[0] ?? null) : null),
    [id],
    everyMs,
  ).value;
}
