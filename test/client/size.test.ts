import { gzipSync } from "node:zlib";
import { widget } from "belay-agents/widget";
import { build } from "esbuild";
import { expect, test } from "vitest";
import { packageSources } from "../support/node.ts";

const kibGzipped = (text: string) => gzipSync(text).length / 1024;

test("the whole client is under 12 KiB gzipped, and has no dependency", async () => {
  const { outputFiles, metafile } = await build({
    entryPoints: [packageSources()["belay-agents/client"]!],
    bundle: true,
    minify: true,
    format: "esm",
    write: false,
    metafile: true,
  });
  expect(kibGzipped(outputFiles[0]!.text)).toBeLessThan(12);
  expect(Object.keys(metafile.inputs).filter((file) => !file.startsWith("src/"))).toEqual([]);
});

test("the widget is under 65 KiB gzipped, and is not sent again to a browser that has it", async () => {
  const response = await widget.request("/widget.js");
  expect(response.headers.get("content-type")).toContain("javascript");
  expect(kibGzipped(await response.text())).toBeLessThan(65);
  const again = await widget.request("/widget.js", { headers: { "if-none-match": response.headers.get("etag")! } });
  expect(again.status).toBe(304);
});
