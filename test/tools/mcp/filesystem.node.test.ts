import { randomBytes } from "node:crypto";
import { mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { until } from "../../support/node.ts";
import { filesystemServer } from "./support/filesystem.ts";
import { calling, mcpFixture, outcome } from "./support/fixture.ts";

const { connect } = mcpFixture();
const folder = realpathSync(mkdtempSync(join(tmpdir(), "belay-mcp-")));
const server = filesystemServer(folder);
afterAll(async () => {
  await server.stop();
  rmSync(folder, { recursive: true });
});

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

test("the official filesystem server, from its first call to an erasure", async () => {
  const [text, image] = [join(folder, "list.txt"), join(folder, "photo.png")];
  writeFileSync(image, Buffer.concat([Buffer.from(PIXEL, "base64"), randomBytes(60_000)]));
  const { session } = await connect(server, { defaults: {}, trustAnnotations: true });

  const writing = await calling(session, ["shop__write_file", { path: text, content: "kettle\n" }]);
  await session.decide(await session.call(writing, "shop__write_file", "awaiting_approval"), { decision: "approve" });
  await outcome(session, writing);
  expect(readFileSync(text, "utf8")).toBe("kettle\n");

  // Its reading tools are marked read-only, and so need no approval.
  const { read, calls } = await outcome(
    session,
    calling(
      session,
      ["shop__read_text_file", { path: text }],
      ["shop__read_media_file", { path: image }],
      ["shop__read_text_file", { path: join(folder, "missing.txt") }],
    ),
  );
  expect(read.slice(1)).toMatchObject([
    { type: "text", value: "kettle\n" },
    { type: "content", value: [{ type: "file", mediaType: "image/png" }] },
    { value: expect.stringContaining("ENOENT") },
  ]);
  expect(calls[0]?.output).toMatchObject({ structuredContent: { content: "kettle\n" } });

  expect(server.sessions.size).toBe(1);
  await session.destroy();
  await until(() => server.sessions.size === 0, "the server's process to be ended");
});
