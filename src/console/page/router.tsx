// The screen, its filters and its page are all in the URL, so a reload or a shared link shows the same.
import type { AnchorHTMLAttributes, VNode } from "preact";
import { BASE_PATH } from "./options.ts";
import { useSnapshot } from "./requests.ts";

export type Screen = "" | "conversation" | "inbox" | "usage" | "halt";
export type Params = Partial<Record<string, string>>;

const address = {
  getSnapshot: (): URL => new URL(location.href),
  subscribe(listener: () => void): () => void {
    addEventListener("popstate", listener);
    return () => removeEventListener("popstate", listener);
  },
};

export function useLocation(): { screen: string; params: Params } {
  const { pathname, searchParams } = useSnapshot(address);
  const given = [...searchParams].filter(([, value]) => value);
  return { screen: pathname.slice(BASE_PATH.length), params: Object.fromEntries(given) };
}

export function hrefOf(screen: Screen, params: Params = {}): string {
  const query = new URLSearchParams(Object.entries(params).filter((entry): entry is [string, string] => !!entry[1]));
  return `${screen ? BASE_PATH + screen : BASE_PATH.slice(0, -1)}${query.size ? `?${query.toString()}` : ""}`;
}

export function navigate(href: string, { replace = false, state }: { replace?: boolean; state?: unknown } = {}): void {
  history[replace ? "replaceState" : "pushState"](state, "", href);
  dispatchEvent(new PopStateEvent("popstate"));
}

type LinkProps = Pick<AnchorHTMLAttributes, "class" | "children" | "aria-current" | "dir"> & {
  href: string;
  state?: unknown;
};

export function Link({ state, ...props }: LinkProps): VNode {
  function onClick(event: MouseEvent): void {
    if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    navigate(props.href, { state });
    scrollTo(0, 0);
  }
  return <a {...props} onClick={onClick} />;
}

/** A cursor leads only forwards, so the cursors of the pages before are kept in the history's state. */
export function earlierCursors(): string[] {
  return Array.isArray(history.state) ? (history.state as string[]) : [];
}

export function Pages({ screen, params, next }: { screen: Screen; params: Params; next?: string }): VNode | null {
  const { cursor = "" } = params;
  const earlier = earlierCursors();
  if (!cursor && !next) return null;
  return (
    <nav class="pages" aria-label="Pages">
      {cursor && (
        <Link class="button" href={hrefOf(screen, { ...params, cursor: earlier.at(-1) })} state={earlier.slice(0, -1)}>
          {earlier.length ? "Previous page" : "First page"}
        </Link>
      )}
      {next && (
        <Link class="button" href={hrefOf(screen, { ...params, cursor: next })} state={[...earlier, cursor]}>
          Next page
        </Link>
      )}
    </nav>
  );
}
