import { openai } from "@ai-sdk/openai";
import { expect, test } from "vitest";
import { manualHandler, manualTool } from "../support/index.ts";
import { item, response, responses } from "./dialects/responses.ts";
import { startOn } from "./setup.ts";

const thought = (index: number) => item(index, { type: "reasoning", id: `rs_${index}` });
const words = (index: number, delta: string, ...more: object[]) =>
  item(index, { type: "message", id: `msg_${index}` }, [{ type: "response.output_text.delta", delta }, ...more]);
const references = (json: string) =>
  JSON.parse(json).input.flatMap((each: { type: string; id: string }) =>
    each.type === "item_reference" ? each.id : [],
  );

test("a search goes back by reference, with its sources kept", async () => {
  const { wire, turn, goOn } = startOn(responses, { tools: { search: openai.tools.webSearch() } });
  const url = "https://example.com/oslo";
  const action = { type: "search", query: "Oslo", sources: [{ type: "url", url }] };
  const annotation = { type: "url_citation", url, title: "Oslo", start_index: 0, end_index: 4 };
  const search = item(1, { type: "web_search_call", id: "ws_1", status: "searching" }, [], { action });
  const cited = words(2, "Cold", { type: "response.output_text.annotation.added", annotation });
  wire.play(response("one", [thought(0), search, cited]));
  expect((await turn()).rounds[0]?.sources).toEqual([{ url, title: "Oslo" }]);
  expect(references(await goOn())).toEqual(["rs_0", "ws_1", "msg_2"]);
});

test("reasoning that nothing follows is not referred to", async () => {
  const { wire, turn, goOn } = startOn(responses);
  wire.play(response("one", [thought(0), words(1, "Cold"), thought(2)]));
  await turn();
  expect(references(await goOn())).toEqual(["rs_0", "msg_1"]);
});

test("items that have expired go as plain text from then on", async () => {
  const { wire, turn, goOn } = startOn(responses);
  wire.say({ think: "Hmm" }, { text: "Cold" });
  await turn();
  wire.refuse(404, "Item with id 'rs_reply1_0' not found.");
  expect(await goOn()).toContain("Cold");
  expect(references(wire.last)).toEqual([]);
  expect(await goOn()).not.toContain("reply1");
  expect(wire.requests).toHaveLength(4);
});

test("a request to approve OpenAI's own tool ends the run with an error that says what to do", async () => {
  const { wire, turn, goOn } = startOn(responses);
  const asking = { type: "mcp_approval_request", id: "mcpr_1", server_label: "shop", name: "pay", arguments: "{}" };
  wire.play(response("one", [thought(0), item(1, asking)]));
  expect(await turn()).toMatchObject({
    error: { message: expect.stringContaining("requireApproval") },
    usage: { inputTokens: 100, complete: true },
  });
  expect(references(await goOn())).toEqual([]);
});

test("a shell call goes back as its own kind if it finished, and as a function's if it was stopped", async () => {
  const execute = manualHandler();
  const { session, wire, goOn } = startOn(responses, { tools: { shell: openai.tools.shell({ execute }) } });
  for (const id of ["1", "2"]) {
    const call = { type: "shell_call", id: `sh_${id}`, call_id: `call_${id}`, status: "in_progress" };
    wire.play(response(id, [item(0, { ...call, action: { commands: ["ls"] } })]));
  }
  await session.send();
  (await execute.next()).resolve({ output: [{ stdout: "a", stderr: "", outcome: { type: "exit", exitCode: 0 } }] });
  await execute.next();
  await session.abort();
  expect(await goOn()).toMatch(/shell_call_output.*function_call_output.*may have taken effect/);
});

test("a program's call can be denied, and a program that is stopped is left out", async () => {
  const tools = { program: openai.tools.programmaticToolCalling(), pay: manualTool({ needsApproval: true }) };
  const { session, wire, goOn } = startOn(responses, { tools });
  const program = item(0, { type: "program", id: "pg_1", call_id: "call_p", code: "pay()", fingerprint: "print" });
  const caller = { type: "program", caller_id: "call_p" };
  const pay = (id: string) =>
    item(1, { type: "function_call", id: `fc_${id}`, call_id: id, name: "pay", arguments: "{}", caller });
  wire.play(response("one", [program, pay("first")])).play(response("two", [pay("second")]));
  const run = await session.send();
  await session.decide(await session.call(run, "pay", "awaiting_approval"), { decision: false });
  await session.call(run, "pay", "awaiting_approval");
  expect(JSON.parse(wire.last).input.at(-1)).toMatchObject({ output: "The tool call was denied.", caller });

  await session.abort();
  expect(await goOn()).toContain("never started");
  expect(wire.last).not.toContain("call_p");
});

test("a result whose call was never seen is left out", async () => {
  const { wire, turn, goOn } = startOn(responses, { tools: { program: openai.tools.programmaticToolCalling() } });
  const output = { type: "program_output", id: "po_1", call_id: "call_unknown", result: "Sleet", status: "completed" };
  wire.play(response("one", [item(0, output), words(1, "Cold")]));
  expect((await turn()).text).toBe("Cold");
  expect(await goOn()).toContain("Cold");
  expect(references(wire.last)).toEqual([]);
});
