import { describe, expect, test } from "vitest";
import { manualTool, mockModel } from "../../support/index.ts";
import { startLongSession } from "./long-session.ts";

const PNG = "iVBORw0KGgoAAAAN";
const OTHER_PNG = "iVBORw0KGgoAAAAO";
const image = (data = PNG) => [{ type: "image" as const, image: data }];

test("a file's data may come in the AI SDK's tagged forms", async () => {
  const { session, model } = startLongSession();
  const url = "https://shop.example/terms.txt";
  const forms = [
    { type: "data", data: "aGk=" },
    { type: "text", text: "é" },
    { type: "url", url },
  ];
  const input = forms.map((data) => ({ type: "file", mediaType: "text/plain", data }));
  for (let delivery = 0; delivery < 2; delivery++) {
    expect((await session.request("POST", "/runs", { input, runId: "files" })).status).toBe(202);
  }
  const [{ content }] = JSON.parse((await model.next()).json);
  expect(content).toMatchObject([{ data: { data: "aGk=" } }, { data: { data: "w6k=" } }, { data: { url } }]);
});

describe("describeImages", () => {
  function startBlind() {
    const eyes = mockModel({ modelId: "eyes" });
    const value = [{ type: "file" as const, mediaType: "image/png", data: { type: "data" as const, data: PNG } }];
    const camera = manualTool({ execute: () => "taken", toModelOutput: () => ({ type: "content", value }) });
    return { ...startLongSession({ describeImages: eyes, tools: { camera } }), eyes };
  }

  test("puts each image of an input into words once, counts that, and leaves other files alone", async () => {
    const { session, model, eyes, send, addTurns } = startBlind();
    const run = await send([
      ...image(),
      ...image(OTHER_PNG),
      { type: "file", mediaType: "application/pdf", data: "JVBERi0x" },
    ]);
    expect((await eyes.next()).say("A cat").json).toContain(PNG);
    (await eyes.next()).say("A dog");
    const { json } = (await model.next()).say("Pets");
    expect(json).toMatch(/A cat.*A dog.*JVBERi0x/);
    expect(json).not.toContain("iVBOR");
    expect(await session.result(run)).toMatchObject({ text: "Pets", usage: { inputTokens: 300 } });

    await session.restart();
    expect((await addTurns()).json).toContain("A cat");
    expect(eyes.requests).toHaveLength(2);
  });

  test("describes a URL again when an edit sends it, since it may show something else by then", async () => {
    const { session, model, eyes } = startBlind();
    const camera = image("https://shop.example/camera.png");
    const run = await session.send(camera);
    (await eyes.next()).say("A cat");
    (await model.next()).say("A pet");
    await session.result(run);
    await session.send(camera, { replaces: run.id });
    (await eyes.next()).say("A van");
    const { json } = await model.next();
    expect([json.includes("A van"), json.includes("A cat")]).toEqual([true, false]);
  });

  test("can be stopped, and the tool's result is kept and described in the next turn", async () => {
    const { session, model, eyes, send } = startBlind();
    await send();
    (await model.next()).call("camera");
    const looking = (await eyes.next()).text("A c");
    const [stopped] = await session.abort();
    await looking.closed();
    expect(stopped?.result?.rounds[0]?.calls).toMatchObject([{ status: "completed", output: "taken" }]);
    expect(stopped?.result).not.toHaveProperty("partialMessage");

    await send();
    (await eyes.next()).say("A cat");
    const { json, answers } = await model.next();
    expect(answers[0]).toContain("A cat");
    expect(json).not.toContain(PNG);
  });

  test("looks afresh at a URL that is sent again", async () => {
    const { session, model, eyes, send } = startBlind();
    for (const sight of ["Rain", "Sun"]) {
      const run = await send(image("https://shop.example/camera.png"));
      (await eyes.next()).say(sight);
      (await model.next()).say("I see");
      await session.result(run);
    }
    expect(model.requests.at(-1)?.json).toMatch(/Rain.*Sun/);
  });

  test("is tried again after a passing fault, and a refusal costs only that image", async () => {
    const { model, eyes, send } = startBlind();
    await send([...image(), ...image(OTHER_PNG)]);
    (await eyes.next()).refuse(429, "Slow down", { "retry-after": "0" });
    (await eyes.next()).say("A cat");
    (await eyes.next()).refuse(400);
    expect((await model.next()).json).toMatch(/A cat.*cannot be shown/);
  });

  test("is asked again in the next run after an outage", async () => {
    const { session, model, eyes, send } = startBlind();
    const run = await send([...image(), ...image(OTHER_PNG)]);
    (await eyes.next()).refuse(401);
    expect((await model.next()).say("I cannot see them").json).not.toContain("iVBOR");
    await session.result(run);

    await send();
    (await eyes.next()).say("A cat");
    (await eyes.next()).say("A dog");
    expect((await model.next()).json).toMatch(/A cat.*A dog/);
  });
});
