// Writes the sessions that migration.node.test.ts opens. `node test/durable/storage/stored/make.ts` writes today's
// format, and with the argument `first` the first release writes format 1.
// A released format's file is never made again, since users' sessions are not either.
import { writeFileSync } from "node:fs";
import { FORMAT } from "../../../../src/core/state.ts";
import { startDeployment } from "../../../releases/deployment.ts";
import { type Fixture, readAll } from "./fixture.ts";
import { SCENES } from "./scenes.ts";

const release = process.argv[2] === "first" ? "first" : "today";
const deployment = await startDeployment();
const fixture: Fixture = {};
try {
  await deployment.deploy(release);
  await deployment.set({ outage: true });
  for (const [id, { features = {}, play }] of Object.entries(SCENES)) {
    const session = deployment.worker.session(id);
    await session.setContext(features);
    await play(session, deployment);

    // The first release cannot read the session that it has poisoned.
    const read = release === "first" && id === "poisoned" ? undefined : await readAll(session);
    const objects = { [id]: await deployment.stored(id) };
    for (const key of Object.keys(objects[id]!.rows).filter((each) => each.startsWith("child/"))) {
      const name = key.slice("child".length);
      objects[name] = await deployment.stored(name);
    }
    const isIdle = id === "history" || id === "outputs" || id === "voice";
    const nextPrompt = isIdle
      ? JSON.parse((await session.result(await session.send("Show the prompt"))).text)
      : undefined;
    fixture[id] = { objects, read, nextPrompt };
    session.disconnect();
  }
} finally {
  await deployment.dispose();
}
const format = release === "first" ? 1 : FORMAT;
// A line for each session keeps the file small.
const lines = Object.entries(fixture).map((entry) => entry.map((part) => JSON.stringify(part)).join(": "));
const flag = release === "first" ? "wx" : "w";
writeFileSync(`${import.meta.dirname}/sessions-${format}.json`, `{\n${lines.join(",\n")}\n}\n`, { flag });
