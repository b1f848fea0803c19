import type { Page } from "playwright-core";
import { afterAll, expect, test } from "vitest";
import { accessibilityFaults, eventually } from "./chromium.ts";
import { openSite } from "./site.ts";

const site = await openSite([], { GUESTS: { storedBytes: 1_000_000 } });
afterAll(site.close);

const textFile = (name: string, bytes: number) => ({ name, mimeType: "text/plain", buffer: Buffer.alloc(bytes, "a") });

async function photo(page: Page, width: number, height: number) {
  const dataUrl = await page.evaluate<string>(`{
    const canvas = Object.assign(document.createElement("canvas"), { width: ${width}, height: ${height} });
    Object.assign(canvas.getContext("2d"), { fillStyle: "teal" }).fillRect(0, 0, ${width / 2}, ${height});
    canvas.toDataURL();
  }`);
  return { name: "rope.png", mimeType: "image/png", buffer: Buffer.from(dataUrl.split(",")[1]!, "base64") };
}

async function choose(page: Page, ...files: ReturnType<typeof textFile>[]) {
  const chooser = page.waitForEvent("filechooser");
  await page.getByRole("button", { name: "Attach files" }).click();
  await (await chooser).setFiles(files);
}

test("files are chosen, previewed, removed and sent, and show in the transcript after a reload", async () => {
  const { chat, admin, model } = await site.openChat();
  const { page } = chat;
  const small = await photo(page, 300, 200);
  await choose(page, small, textFile("notes.txt", 5), textFile("wrong.txt", 5));
  await chat.button("Remove wrong.txt").click();
  await page.locator(".attached canvas:visible").waitFor();
  expect(await accessibilityFaults(page)).toEqual([]);
  await chat.say("Is this frayed?");
  (await model.next()).end("No.");
  await chat.shows("No.");
  expect(await page.locator(".attached").count()).toBe(0);

  const { input } = (await admin.listRuns()).runs[0]!;
  expect(input).toMatchObject([{ text: "Is this frayed?" }, { filename: "rope.png" }, { filename: "notes.txt" }]);
  const stored = await admin.getFile((input[1] as { data: string }).data);
  expect(Buffer.from(await stored.arrayBuffer())).toEqual(small.buffer);

  await page.reload();
  await chat.button("rope.png").locator("canvas").waitFor();
  expect(await accessibilityFaults(page)).toEqual([]);
  const download = page.waitForEvent("download");
  await chat.button("notes.txt").click();
  expect((await download).suggestedFilename()).toBe("notes.txt");
});

test("a large photo is scaled down, and Enter waits for it", async () => {
  const { chat, admin, model } = await site.openChat();
  await choose(chat.page, await photo(chat.page, 4096, 3000));
  await chat.field.press("Enter");
  await model.next();
  const [part] = (await admin.listRuns()).runs[0]!.input as { data: string }[];
  expect(part).toMatchObject({ filename: "rope.jpg", mediaType: "image/jpeg" });
  const bytes = [...new Uint8Array(await (await admin.getFile(part!.data)).arrayBuffer())];
  const size = await chat.page.evaluate(async (jpeg) => {
    const { width, height } = await createImageBitmap(new Blob([new Uint8Array(jpeg)]));
    return [width, height];
  }, bytes);
  expect(size).toEqual([2048, 1500]);
});

test("files are pasted and dropped, but copied text stays text", async () => {
  const { chat } = await site.openChat();
  const transfer = (type: string, name: string, withText = false) =>
    chat.field.evaluate(
      (field, options) => {
        const data = new DataTransfer();
        data.items.add(new File(["x"], options.name));
        if (options.withText) for (const kind of ["text/plain", "text/html"]) data.setData(kind, "cell");
        const init = { clipboardData: data, dataTransfer: data, bubbles: true, cancelable: true };
        return !field.dispatchEvent(new (options.type === "paste" ? ClipboardEvent : DragEvent)(options.type, init));
      },
      { type, name, withText },
    );
  expect(await transfer("paste", "cells.png", true)).toBe(false);
  for (const type of ["paste", "dragover", "drop"]) expect(await transfer(type, `${type}.txt`)).toBe(true);
  await eventually(() => chat.page.locator(".attached li").allTextContents()).toEqual(["paste.txt", "drop.txt"]);

  await chat.page.evaluate(`document.querySelector("belay-chat").setAttribute("attachments", "off")`);
  await chat.button("Attach files").waitFor({ state: "detached" });
  expect(await transfer("drop", "late.txt")).toBe(false);
});

test("a file is refused by name if it is empty or past the server's own limit, and the rest are sent", async () => {
  const { chat } = await site.open(`<script src="${site.fixture.url}/widget.js"></script><belay-chat></belay-chat>`);
  await chat.is("Online");
  const { model } = site.fixture.session(
    await chat.page.evaluate<string>(`document.querySelector("belay-chat").client.sessionId`),
  );
  await chat.field.fill("Both");
  await choose(chat.page, textFile("one.txt", 500_000), textFile("two.txt", 500_000), textFile("none.txt", 0));
  expect(await chat.page.getByRole("alert").textContent()).toMatch(
    /^two.txt is too large. This message has room for [12]\d\d(\.\d)? kB. none.txt is empty/,
  );
  expect(await accessibilityFaults(chat.page)).toEqual([]);
  await chat.button("Send").click();
  await model.next();
  await chat.button("one.txt").waitFor();
  expect(await chat.page.getByRole("alert").count()).toBe(0);
});

test("files that were not sent do not reach the next user", async () => {
  const { chat } = await site.openChat();
  await choose(chat.page, textFile("secret.txt", 5));
  await chat.button("Remove secret.txt").waitFor();
  await chat.page.evaluate(`document.querySelector("belay-chat").signOut()`);
  await chat.button("Remove secret.txt").waitFor({ state: "detached" });
});

test("a draft's files are named after a reload, so that the user attaches them again", async () => {
  const { chat, model } = await site.openChat();
  await choose(chat.page, textFile("invoice.txt", 5));
  await chat.button("Remove invoice.txt").waitFor();
  await chat.page.reload();
  await chat.page.getByRole("alert").getByText("invoice.txt was not kept. Attach it again.").waitFor();
  await choose(chat.page, textFile("invoice.txt", 5));
  await chat.field.press("Enter");
  (await model.next()).end("Thanks.");
  await chat.button("Regenerate").waitFor();
  await chat.page.reload();
  await chat.button("Edit").click();
  await chat.page.getByRole("form", { name: "Edit" }).getByText("invoice.txt").waitFor();
  expect(await chat.page.getByRole("alert").count()).toBe(0);
});

test("files that are on their way outlast a reload, and the browser asks before it loses those that cannot", async () => {
  const { chat, admin, model } = await site.openChat();
  const dialogs: string[] = [];
  chat.page.on("dialog", (dialog) => void (dialogs.push(dialog.type()), dialog.accept()));
  await chat.page.route("**/runs", (route) => route.abort());
  for (const file of [textFile("large.txt", 5_000_000), textFile("small.txt", 5)]) {
    await choose(chat.page, file);
    await chat.field.press("Enter");
    await chat.button(file.name).waitFor();
  }
  await chat.page.reload();
  await chat.shows("Not sent. Its attachments were too large to keep.");
  expect([dialogs, await chat.button("Try again").count()]).toEqual([["beforeunload"], 0]);
  await chat.page.unroute("**/runs");
  await model.next();
  expect((await admin.listRuns()).runs).toMatchObject([{ input: [{ filename: "small.txt" }] }]);
});

/** Attaches a file, and returns a function that lets the widget finish reading it. */
async function attachSlowly(page: Page) {
  await page.evaluate(`{
    const { readAsDataURL } = FileReader.prototype;
    FileReader.prototype.readAsDataURL = function (file) {
      window.finishReading = () =>
        new Promise((done) => {
          this.addEventListener("loadend", () => setTimeout(done));
          readAsDataURL.call(this, file);
        });
    };
  }`);
  await choose(page, textFile("secret.txt", 5));
  await eventually(() => page.evaluate("typeof finishReading")).toBe("function");
  return () => page.evaluate("finishReading()");
}

test("a file that is read after signOut does not bring its draft back", async () => {
  const { chat } = await site.openChat();
  await chat.field.fill("A secret");
  const finishReading = await attachSlowly(chat.page);
  await chat.page.evaluate(`document.querySelector("belay-chat").signOut()`);
  await finishReading();
  expect(await chat.page.evaluate("JSON.stringify(localStorage)")).not.toContain("secret");
});

test("a file that was still being read is named after a reload", async () => {
  const { chat } = await site.openChat();
  await attachSlowly(chat.page);
  await chat.page.reload();
  await chat.page.getByRole("alert").getByText("secret.txt was not kept. Attach it again.").waitFor();
});
