import { availableParallelism } from "node:os";
import { cloudflareTest } from "@cloudflare/vitest-plugin";
import { defineConfig } from "vitest/config";
import { API_KEY, packageSources } from "./test/support/node.ts";

const alias = Object.entries(packageSources()).map(([name, file]) => ({
  find: RegExp(`^${name}$`),
  replacement: file,
}));

const onNode = ["test/**/*.node.test.ts", "test/client/**/*.test.ts"];

export default defineConfig({
  resolve: { alias },
  logLevel: "error",
  test: {
    // Tests mostly wait, so two cores have room for more than the one worker that they would get.
    maxWorkers: Math.max(3, availableParallelism() - 1),
    testTimeout: 60_000,
    hookTimeout: 60_000,
    // The runtime logs a line for each call and run.
    onConsoleLog: (text) => !text.startsWith(`{"belay"`),
    projects: [
      {
        extends: true,
        plugins: [
          cloudflareTest({
            main: "test/support/worker.ts",
            remoteBindings: false,
            verbose: false,
            miniflare: {
              compatibilityDate: "2026-12-01",
              durableObjects: {
                SESSION: { className: "Session", useSQLite: true },
                DIRECTORY: { className: "Directory", useSQLite: true },
                BOOKS: { className: "Books", useSQLite: true },
              },
              bindings: { BELAY_API_KEY: API_KEY },
            },
          }),
        ],
        test: {
          name: "workerd",
          include: ["test/**/*.test.ts"],
          exclude: [...onNode, "test/browser/**", "test/package/**", "test/real-server/**"],
          // Starting workerd and loading the modules takes longer than most files' tests.
          isolate: false,
        },
      },
      { extends: true, test: { name: "node", include: onNode, exclude: ["test/browser/**"] } },
      { extends: true, test: { name: "browser", include: ["test/browser/**/*.test.ts"], fileParallelism: false } },
      { extends: true, test: { name: "firefox", include: ["test/browser/firefox.ts"] } },
      { extends: true, test: { name: "real-server", include: ["test/real-server/*.test.ts"] } },
      {
        extends: true,
        test: { name: "package", include: ["test/package/*.test.ts"], testTimeout: 240_000, hookTimeout: 240_000 },
      },
    ],
  },
});
