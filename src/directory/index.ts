import type { LinkMaker } from "../durable/platform.ts";
import { API, type DirectoryOption, LINK } from "../protocol/directory/option.ts";
import { checkOptions, STRING } from "../protocol/options.ts";
import type { DirectoryApi } from "../worker/directory-api.ts";
import type { DirectoryRoute } from "../worker/route.ts";
import { callDirectory } from "./endpoints.ts";
import { ownerLogins } from "./logins/session.ts";
import type { Home } from "./messages.ts";
import { createLink } from "./session/link.ts";
import { routesOf } from "./worker/routes.ts";
import { hasOwner } from "./worker/sessions.ts";
import { AnyTokenBody, tenancyOf } from "./worker/tokens.ts";

export { Directory } from "./object.ts";

/**
 * Files sessions under tenants and owners, for lists, search, an inbox, budgets and halts. Give it to both
 * `defineAgent` and `createWorker`, and export `Directory` from the Worker.
 */
export function directory(
  options: {
    /**
     * The name of the `Directory` class's binding.
     * @default "DIRECTORY"
     */
    binding?: string;
  } = {},
): DirectoryOption {
  checkOptions(options, { binding: STRING }, "directory: ");
  const { binding: directories = "DIRECTORY" } = options;
  const link: LinkMaker = ({ session, env, binding: sessions }) => {
    const homeOf = (tenant: string): Home => {
      const { placement } = session.state.head;
      // The stored placement is that of its sub-agents, which the first release made outside the jurisdiction.
      const { jurisdiction = placement?.jurisdiction } = session.platform;
      return { sessions, directories, tenant, placement: { ...placement, jurisdiction } };
    };
    return {
      ...createLink(session, (tenant, body) =>
        session.depth.send((depth) => callDirectory(env, homeOf(tenant), "report", body, depth)),
      ),
      logins: ownerLogins(session, env, homeOf),
    };
  };
  const api: DirectoryApi<DirectoryRoute> = {
    routes: routesOf(directories),
    TokenBody: AnyTokenBody,
    tenancyOf,
    hasOwner,
  };
  return { [LINK]: link, [API]: api };
}
