import { defineConfig } from "vite";

const WORKER = "http://127.0.0.1:8787";

export default defineConfig({
  server: { host: "127.0.0.1", proxy: { "/api": { target: WORKER }, "/v1": { target: WORKER, ws: true } } },
});
