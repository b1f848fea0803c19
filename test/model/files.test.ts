import { describe, expect, test } from "vitest";
import { manualTool } from "../support/index.ts";
import { anthropic } from "./dialects/anthropic.ts";
import { compatible, openaiChat, workersAi } from "./dialects/chat.ts";
import { DIALECTS, startOn } from "./setup.ts";

const PNG = "iVBORw0KGgoAAAAN";
const base64 = (text: string) => btoa(String.fromCharCode(...new TextEncoder().encode(text)));

function returning(mediaType: string, data: string) {
  const value = [{ type: "file" as const, mediaType, data: { type: "data" as const, data } }];
  return manualTool({ execute: () => "", toModelOutput: () => ({ type: "content", value }) });
}

describe.each(DIALECTS)("$name", (dialect) => {
  test("reads text files from a user and from a tool", async () => {
    const { wire, turn } = startOn(dialect, { tools: { read: returning("text/markdown", base64("# Tromsø")) } });
    wire.say({ call: "read", args: "{}" }).say({ text: "Done" });
    const result = await turn([
      { type: "file", mediaType: "text/csv", filename: "towns.csv", data: base64("town,Bodø") },
      { type: "file", mediaType: "application/json", data: base64("[1042]") },
    ]);
    expect(result.text).toBe("Done");
    for (const text of ["towns.csv", "town,Bodø", "[1042]", "# Tromsø"]) expect(wire.last).toContain(text);
  });
});

test("Claude gets a text file as a document, which it can cite", async () => {
  const { wire, turn } = startOn(anthropic);
  wire.say({ text: "Done" });
  await turn([{ type: "file", mediaType: "text/csv", data: base64("a,b") }]);
  expect(wire.last).toContain('{"type":"document","source":{"type":"text","media_type":"text/plain","data":"a,b"}');
});

test.each([openaiChat, compatible, workersAi])("$name gets a tool's image as an image", async (dialect) => {
  const { wire, turn, goOn } = startOn(dialect, { tools: { shot: returning("image/png", PNG) } });
  wire.say({ call: "shot", args: "{}" }, { call: "weather", args: "{}" }).say({ text: "A cat" });
  await turn();
  expect((await goOn()).split(PNG)).toHaveLength(2);
  expect(wire.last).toContain(`"image_url":{"url":"data:image/png;base64,${PNG}"`);
});
