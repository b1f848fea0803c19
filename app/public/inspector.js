import { duration, el } from "./dom.js";
import { drawTimeline } from "./timeline.js";

const $ = (id) => document.getElementById(id);

/** Shows one run of the chat's session: the latest, unless another is picked. */
export function inspect(chat) {
  let run, client, picked, reading, frame;
  let events = [];

  function update() {
    // A message that joined another run has no rounds of its own.
    const runs = chat.view.runs.filter(({ status, result }) => status !== "queued" && !result?.joined);
    // A new run takes the inspector back from one that was picked.
    if (listRuns(runs)) picked = undefined;
    const shown = runs.find(({ id }) => id === picked) ?? runs.at(-1);
    if (shown?.id !== run?.id || client !== chat.client) read(shown);
    const previous = run;
    run = shown;
    $("inspector").classList.toggle("has-run", run !== undefined);
    if (!run || run === previous) return;
    $("runs").value = run.id;
    $("after-round").hidden = run.status === "ended";
    $("figures").replaceChildren(...figuresOf(run));
    if (run.id !== previous?.id) $("after-round").disabled = false;
    if (run.id !== previous?.id || run.result !== previous.result)
      $("result").replaceChildren(...showResult(run.result));
  }

  /** The view has no times, so the timeline comes from the run's stored events. */
  function read(shown) {
    reading?.abort();
    reading = new AbortController();
    client = chat.client;
    events = [];
    if (!shown) return;
    const onFrame = (event) => {
      if (event.seq === undefined || event.runId !== shown.id) return;
      events.push(event);
      frame ??= requestAnimationFrame(animate);
    };
    client?.events({ after: shown.seq - 1, signal: reading.signal, onFrame }).catch(console.error);
  }

  function animate() {
    frame = drawTimeline($("timeline"), events) ? setTimeout(() => requestAnimationFrame(animate), 50) : undefined;
  }

  chat.addEventListener("belay-change", update);
  $("runs").addEventListener("change", () => {
    picked = $("runs").value;
    update();
  });
  $("after-round").addEventListener("click", () => {
    $("after-round").disabled = true;
    client.abort({ runId: run.id, when: "after_round" }).catch(() => ($("after-round").disabled = false));
  });
  update();
}

/** Answers whether the newest run has changed. */
function listRuns(runs) {
  const { options } = $("runs");
  const isNew = options[0]?.value !== runs.at(-1)?.id;
  if (isNew || options.length !== runs.length) {
    $("runs").replaceChildren(...runs.toReversed().map((run) => new Option(labelOf(run), run.id)));
  }
  return isNew;
}

function labelOf({ input, live, trigger }) {
  if (trigger) return trigger.type === "call" ? "Follow-up to a call" : "Scheduled run";
  if (live) return "Voice conversation";
  return typeof input === "string" ? input.slice(0, 60) : "Files";
}

function figuresOf({ result, usage }) {
  const first = result?.rounds[0] ?? result?.cutOffRound;
  const cost = usage.cost === undefined ? "" : ` · $${usage.cost.toFixed(4)}`;
  const tokens = `${usage.inputTokens} / ${usage.outputTokens}${cost}`;
  const figures = [
    ["Outcome", result?.stopReason ?? "running"],
    ["Stopped by", result?.cancel ? `${result.cancel.by}, ${result.cancel.when}`.replaceAll("_", " ") : "–"],
    ["First token", first ? duration(first.timeToFirstChunkMs) : "–"],
    ["Tokens in / out", usage.complete ? tokens : usage.inputTokens ? `${tokens}, or more` : "not reported"],
  ];
  return figures.map(([name, value], index) =>
    el("div", "", el("dt", "", name), el("dd", index === 0 ? `is-${value}` : "", value)),
  );
}

function showResult(result) {
  if (!result) return [el("span", "json-note", "The result is stored when the run ends.")];
  const { stopReason, cancel, partialMessage, cutOffRound, ...rest } = result;
  const json = JSON.stringify({ stopReason, cancel, partialMessage, cutOffRound, ...rest }, null, 2);
  // Splitting on a group puts the strings, keys among them, at the odd places.
  return json.split(/("(?:[^"\\]|\\.)*":?)/).map((piece, index) => {
    return index % 2 ? el("span", piece.endsWith(":") ? "json-key" : "json-string", piece) : piece;
  });
}
