const script = document.currentScript;

/** The script is served beside `/v1`, so its own address says where the Worker is mounted. It ends in a slash. */
export const BASE_URL: string = new URL(".", (script instanceof HTMLScriptElement && script.src) || location.origin)
  .href;
