import { el } from "./dom.js";

const $ = (id) => document.getElementById(id);

/** Shows one run of the chat's session: the latest, unless another is picked. */
export function inspect(chat) {
  let run, picked;

  function update() {
    // A message that waits, was removed from the queue or joined another run has no rounds of its own.
    const runs = chat.view.runs.filter(({ status, unstarted }) => status !== "queued" && !unstarted);
    // A new run takes the inspector back from one that was picked.
    if (listRuns(runs)) picked = undefined;
    const shown = runs.find(({ id }) => id === picked) ?? runs.at(-1);
    document.querySelector("belay-timeline").show(chat.client, shown);
    const previous = run;
    run = shown;
    $("inspector").classList.toggle("has-run", run !== undefined);
    if (!run || run === previous) return;
    $("runs").value = run.id;
    $("after-round").hidden = run.status === "ended";
    if (run.id !== previous?.id) $("after-round").disabled = false;
    if (run.id !== previous?.id || run.result !== previous.result)
      $("result").replaceChildren(...showResult(run.result));
  }

  chat.addEventListener("belay-change", update);
  $("runs").addEventListener("change", () => {
    picked = $("runs").value;
    update();
  });
  $("after-round").addEventListener("click", () => {
    $("after-round").disabled = true;
    chat.client.abort({ runId: run.id, when: "after_round" }).catch(() => ($("after-round").disabled = false));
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

function showResult(result) {
  if (!result) return [el("span", "json-note", "The result is stored when the run ends.")];
  const { stopReason, cancel, partialMessage, cutOffRound, ...rest } = result;
  const json = JSON.stringify({ stopReason, cancel, partialMessage, cutOffRound, ...rest }, null, 2);
  // Splitting on a group puts the strings, keys among them, at the odd places.
  return json.split(/("(?:[^"\\]|\\.)*":?)/).map((piece, index) => {
    return index % 2 ? el("span", piece.endsWith(":") ? "json-key" : "json-string", piece) : piece;
  });
}
