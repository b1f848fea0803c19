// The forms in which people and tools send files.
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { decodeBase64, encodePieces } from "../../../src/protocol/files/base64.ts";
import { forModel, readFile } from "../../../src/protocol/files/read.ts";
import { manualTool, start } from "../../support/index.ts";

const bytesOf = (binary: string) => Uint8Array.from(binary, (char) => char.charCodeAt(0));
const utf8 = (text: string) => encodePieces([new TextEncoder().encode(text)]);
const utf16 = (text: string, order: "le" | "be") => {
  const units = text.split("").map((unit) => [unit.charCodeAt(0) & 255, unit.charCodeAt(0) >> 8]);
  return encodePieces([Uint8Array.from(units.flatMap((unit) => (order === "le" ? unit : unit.toReversed())))]);
};

const JPEG = btoa("\xff\xd8\xff\xe0\0\x10JFIF\0\xfb\xff");
const PNG = btoa("\x89PNG\r\n\x1a\n\0\0\0\r");
const PDF = btoa("%PDF-1.7\n");
const ZIP = btoa("PK\x03\x04\x14\0\0\0\x08\0\xb7\xe9");
const CSV = "item,price\ncafé “noir”,3 €\n";
const CSV_1252 = btoa("item,price\ncaf\xe9 \x93noir\x94,3 \x80\n");

type Form = [name: string, mediaType: string, data: string, filename?: string];

/** The file as the model gets it. It must also download as `bytes`, and be known when it is sent again. */
async function upload([, mediaType, data, filename]: Form, bytes?: string) {
  const { session, model } = start({});
  const input = [{ type: "file" as const, mediaType, data, filename }];
  const run = await session.send(input, { runId: "upload" });
  expect((await session.send(input, { runId: "upload" })).seq).toBe(run.seq);
  const download = await session.request("GET", "/files/1-0");
  if (bytes) expect(encodePieces([await download.bytes()])).toBe(bytes);
  else await download.body?.cancel();
  return { shown: run.input[0], sent: JSON.parse((await model.next()).json)[0].content[0] };
}

test.each<Form>([
  ["labelled as a PNG", "image/png", JPEG],
  ["in capitals", "IMAGE/JPEG", JPEG],
  ["under an alias, with a parameter", "image/jpg ; name=a.jpg", JPEG],
  ["with no type", "", JPEG],
  ["as an octet stream", "application/octet-stream", JPEG, "photo.png"],
  ["labelled as text", "text/plain", JPEG],
  ["as URL-safe base64 with no padding", "image/jpeg", JPEG.replaceAll("/", "_").replace(/\+/g, "-").replace(/=/g, "")],
  ["in lines", "image/jpeg", `${JPEG.slice(0, 8)}\r\n${JPEG.slice(8)}\n`],
  ["in an escaped data URL", "image/*", `data:image/png;base64,${encodeURIComponent(JPEG)}`],
])("a JPEG %s is a JPEG", async (...form) => {
  const { shown, sent } = await upload(form, JPEG);
  expect([shown, sent]).toMatchObject([{ mediaType: "image/jpeg" }, { mediaType: "image/jpeg", data: { data: JPEG } }]);
});

test.each<Form>([
  ["in Windows-1252", "text/csv", CSV_1252],
  ["in Windows-1252 that is labelled as UTF-8", "text/csv; charset=UTF-8", CSV_1252],
  ["in UTF-8 that is labelled as Latin-1", "text/csv; charset=iso-8859-1", utf8(CSV)],
  ["with a byte order mark", "text/csv", utf8(`\ufeff${CSV}`)],
  ["in UTF-16LE", "text/csv", utf16(`\ufeff${CSV}`, "le")],
  ["in UTF-16BE with no mark", "text/csv", utf16(CSV, "be")],
  ["labelled as Excel's", "application/vnd.ms-excel", CSV_1252],
  ["with only a name", "", utf16(`\ufeff${CSV}`, "le"), "PRICES.CSV"],
  ["in a percent-encoded data URL", "", `data:text/csv,${encodeURIComponent(CSV)}`],
  ["percent-encoded in Windows-1252", "text/csv", "data:,item,price%0Acaf%E9 %93noir%94,3 %80%0a"],
])("a CSV %s reaches the model as a clean one does", async (...form) => {
  const { shown, sent } = await upload(form, form[2].startsWith("data:") ? undefined : form[2]);
  const clean = await upload(["clean", "text/csv", utf8(CSV), form[3]]);
  expect([shown, sent]).toMatchObject([{ mediaType: "text/csv" }, clean.sent]);
});

test.each<[...Form, string]>([
  ["wrong padding", "image/png", "AA=", undefined, "its padding is wrong"],
  ["a missing character", "image/png", "AAAAA", undefined, "cut short"],
  ["text in place of base64", "text/plain", "two words", undefined, "Expected base64"],
  ["no content", "text/plain", "data:text/plain;base64,", undefined, "is empty"],
  ["a workbook named as a CSV", "text/csv", ZIP, "a.csv", "binary data"],
  ["an unknown charset", "text/csv; charset=cp850", CSV_1252, undefined, "charset"],
])("a file with %s is refused by field and cause", async (_name, mediaType, data, filename, cause) => {
  const { session } = start({});
  await expect(session.send([{ type: "file", mediaType, data, filename }])).rejects.toMatchObject({
    code: "invalid_request",
    message: expect.stringMatching(`^input.0.data: .*${cause}`),
  });
  expect(await session.listRuns()).toEqual([]);
});

test("a tool's files are read in the same way", async () => {
  const file = (mediaType: string, data: string) =>
    ({ type: "file", mediaType, data: { type: "data", data } }) as const;
  const value = [file("IMAGE/PNG", JPEG), file("application/vnd.ms-excel", CSV_1252), file("image/png", "AA=")];
  const shot = manualTool({ toModelOutput: () => ({ type: "content", value }) });
  const { session, model } = start({ tools: { shot } });
  await session.send("Look");
  (await model.next()).call("shot");
  (await shot.execute.next()).resolve("done");
  const { json } = await model.next();
  for (const expected of ['"image/jpeg"', utf8(CSV), "its padding is wrong"]) expect(json).toContain(expected);
});

describe("reading a file", () => {
  const read = (mediaType: string, data: string, filename?: string) =>
    forModel(readFile({ mediaType, data, filename }).content!, filename);

  test.each([
    ["application/pdf", PNG, "image/png"],
    ["image/png", PDF, "application/pdf"],
    ["", PDF, "application/pdf"],
    ["audio/wav", btoa("OggS\0\x02"), "audio/ogg"],
    ["audio/pcm", btoa("\xff\xfb\0\0"), "audio/pcm"],
    ["application/vnd.ms-excel", ZIP, "application/vnd.ms-excel"],
    ["", ZIP, "application/octet-stream"],
    ["", btoa("Some notes"), "text/plain"],
    ["text/plain", btoa("GIF89a is a format"), "text/plain"],
    ["image/svg+xml", btoa("<svg/>"), "image/svg+xml"],
  ])("labelled %j, %s is %s", (label, data, real) => {
    expect(read(label, data).mediaType).toBe(real);
  });

  test("follows a named charset, and keeps UTF-8 whose end was cut", () => {
    expect(read('text/plain; charset="Shift_JIS"', btoa("\x93\xfa\x96\x7b")).base64).toBe(utf8("日本"));
    const cut = btoa(atob(utf8("déjà là")).slice(0, -1));
    expect(read("text/plain", cut).base64).toBe(cut);
  });

  test("keeps the characters that lie across the pieces of a long one", () => {
    const text = "a é 😀 ".repeat(30_001);
    expect(read("text/plain", utf16(`\ufeff${text}`, "le")).base64 === utf8(text)).toBe(true);
    expect(read("text/plain", btoa(`${"a".repeat(99_999)}\xe9`)).base64 === utf8(`${"a".repeat(99_999)}é`)).toBe(true);
  });

  test("never throws, and never changes the bytes", async () => {
    const labels = fc.constantFrom("", "text/plain", "image/*", "text/csv; charset=utf-16", "audio/wav");
    const check = fc.property(fc.uint8Array({ minLength: 1 }), labels, (bytes, mediaType) => {
      const content = readFile({ mediaType, data: encodePieces([bytes]).replace(/=/g, "") }).content!;
      expect(decodeBase64(content.base64)).toEqual(bytes);
      expect(() => atob(forModel(content, undefined).base64)).not.toThrow();
    });
    await fc.assert(check, { seed: 1, numRuns: 300 });
  });
});

test.each([
  ["AAA", "\0\0"],
  ["AA=", "\0"],
  ["AAAA==", "\0\0\0"],
  ["AAAAA==", "\0\0\0"],
])("a file that format 1 stored as %s downloads, reaches the model and can be sent again", async (base64, binary) => {
  const { session, model } = start({});
  const input = (data: string) => [{ type: "file" as const, mediaType: "IMAGE/PNG", data }];
  const run = await session.send(input(PNG), { runId: "old" });
  (await model.next()).say("A picture");
  await session.result(run);
  await session.inside(({ storage }) => storage.kv.put("file/1-0", JSON.stringify({ mediaType: "IMAGE/PNG", base64 })));
  await session.restart();

  expect(await (await session.request("GET", "/files/1-0")).bytes()).toEqual(bytesOf(binary));
  expect((await session.send(input(base64), { runId: "old" })).seq).toBe(run.seq);
  await session.send("And now?");
  const [{ content }] = JSON.parse((await model.next()).json);
  expect(content).toMatchObject([{ mediaType: "image/png", data: { data: btoa(binary) } }]);
});
