// Hooks for reading from the server, and for asking it to act.
import { useContext, useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { pause } from "../../client/pause.ts";
import { AccountContext, useAccount } from "./account.ts";

/** The latest snapshot of something that can be subscribed to, such as a client's `watch()`. */
export function useSnapshot<Snapshot>(source: {
  subscribe: (listener: () => void) => () => void;
  getSnapshot: () => Snapshot;
}): Snapshot {
  const [, redraw] = useState({});
  useLayoutEffect(() => source.subscribe(() => redraw({})), [source]);
  return source.getSnapshot();
}

export interface Polled<Value> {
  /** The last answer. It stays while a later request fails. */
  value?: Value;
  /** Why the latest request failed. */
  error?: unknown;
  reload: () => void;
}

/**
 * Reads a value again and again while the tab is visible. When `inputs` change, the old value is dropped. `everyMs` may
 * be a function of the last answer, if it is the same function at each render.
 */
export function usePolled<Value>(
  read: (signal: AbortSignal) => Promise<Value>,
  inputs: unknown[],
  everyMs: number | ((value: Value | undefined) => number),
): Polled<Value> {
  const account = useAccount();
  const key = JSON.stringify(inputs);
  const [state, setState] = useState<{ key: string; value?: Value; error?: unknown }>({ key });
  const [reloads, setReloads] = useState(0);
  const reload = (): void => setReloads((times) => times + 1);

  useEffect(() => {
    const polling = new AbortController();
    const { signal } = polling;
    document.addEventListener("visibilitychange", () => !document.hidden && reload(), { signal });
    void (async () => {
      let value: Value | undefined;
      do {
        try {
          value = await read(signal);
          if (!signal.aborted) setState({ key, value });
        } catch (error) {
          if (signal.aborted) return;
          account.onError(error);
          setState((old) => ({ key, value: old.key === key ? old.value : undefined, error }));
        }
        await pause(typeof everyMs === "number" ? everyMs : everyMs(value), signal);
      } while (!signal.aborted && !document.hidden);
    })();
    return () => polling.abort();
  }, [account, key, reloads, everyMs]);

  return { ...(state.key === key && state), reload };
}

export interface Action {
  isBusy: boolean;
  /** Why the last try failed. */
  error?: unknown;
  /** Does nothing while an earlier request is on its way, so a double click acts once. */
  run: (request: () => Promise<unknown>) => void;
}

export function useAction(): Action {
  const account = useContext(AccountContext);
  const [state, setState] = useState<Omit<Action, "run">>({ isBusy: false });
  const isBusy = useRef(false);

  async function run(request: () => Promise<unknown>): Promise<void> {
    isBusy.current = true;
    setState({ isBusy: true });
    try {
      await account?.confirm();
      await request();
      setState({ isBusy: false });
    } catch (error) {
      account?.onError(error);
      setState({ isBusy: false, error });
    }
    isBusy.current = false;
  }

  return { ...state, run: (request) => void (isBusy.current || run(request)) };
}
