import { Hono } from "hono";
import { etag } from "hono/etag";
import { SCRIPTS } from "./scripts.generated.ts";

/**
 * A Hono app that serves `/widget.js`, which defines `<belay-chat>`, and the scripts that it loads for maths and
 * voice. Mount it at the same path as the Worker's routes.
 * @example
 * new Hono().route("/", widget).route("/", createWorker());
 */
export const widget: Hono = new Hono();

for (const { name, source, hash } of SCRIPTS) {
  widget.get(`/${name}`, etag(), (c) =>
    c.body(source, 200, {
      "content-type": "text/javascript; charset=utf-8",
      // The address stays the same across deploys, so it is cached briefly and then checked by its tag.
      "cache-control": "public, max-age=300",
      etag: `"${hash}"`,
      // The scripts are public. Which origins may reach a session is for `createWorker` to say.
      "access-control-allow-origin": "*",
      "cross-origin-resource-policy": "cross-origin",
      "x-content-type-options": "nosniff",
    }),
  );
}
