// What the server tells the page: where it is mounted, and the options of `createConsole`.
const script = document.currentScript as HTMLScriptElement;
const given = JSON.parse(script.dataset.options ?? "{}") as { url?: string; signInUrl?: string; signOutUrl?: string };

/** The console's own path, which ends in a slash. */
export const BASE_PATH: string = new URL(".", script.src).pathname;
export const API_URL: string = new URL(given.url ?? "..", script.src).href;
export const SIGN_IN_URL: string | undefined = given.signInUrl;
export const SIGN_OUT_URL: string | undefined = given.signOutUrl;
