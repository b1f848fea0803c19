import type { Summary } from "../../client/index.ts";
import type { SessionsQuery } from "../../protocol/directory/sessions.ts";
import { useAccount } from "./account.ts";
import { usePolled } from "./requests.ts";

/**
 * A session's title, owner and state, or null if the tenant lists no session with this id that passes the filters.
 * It is undefined until it has been read.
 */
export function useSummary(
  id: string | undefined,
  everyMs = 60_000,
  filters: SessionsQuery = {},
): Summary | null | undefined {
  const { directory } = useAccount();
  const isId = !!id && /^[^/\p{Cc}]{1,200}$/u.test(id);
  return usePolled(
    async () => (isId ? ((await directory.listSessions({ ...filters, id })).sessions[0] ?? null) : null),
    [id, filters],
    everyMs,
  ).value;
}
