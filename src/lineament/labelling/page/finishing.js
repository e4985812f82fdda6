// The dialog that fits the rest, and saves the labels and the model.

import { bold, byId, counted, element, fill } from "./dom.js";
import { pollSoon } from "./navigation.js";
import { flush, unsaved } from "./outbox.js";
import { post } from "./requests.js";
import { changed, onChange, state } from "./state.js";

const form = byId("save-form");
/** The number of the save that this dialog asked for. */
let asked = null;

function outcome(saving) {
  const { activity, forecast } = state.status;
  if (saving?.error) return [bold(saving.error, "failed")];
  if (saving?.files) {
    const proposed = saving.proposed ? ` and ${saving.proposed.toLocaleString("en")} proposed` : "";
    return [
      bold(`Saved ${counted(saving.checked, "checked object")}${proposed}.`, "done"),
      "\nGo on, or stop the program with Ctrl-C in its terminal.",
      ...saving.notes.map((note) => `\n${note}`),
    ];
  }
  if (activity === "training") return ["Training on all your labels…"];
  return [activity ? `Fitting the rest: ${forecast.assessed} of ${counted(forecast.pending, "image")}…` : "Saving…"];
}

function paint() {
  if (!byId("save").open) return;
  const { job, status } = state;
  const saving = status.saving?.number === asked ? status.saving : null;
  const { path } = job.formats.find(({ name }) => name === byId("format").value);
  const rest = counted((status.counts.new ?? 0) + (status.counts.incomplete ?? 0), "image");
  fill("save-rest", `The model places the points in ${rest}. They are marked as proposed, and yours as checked.`);
  fill("save-paths", `Labels: ${path}${form.what.value === "all" ? `\nModel: ${job.modelPath}` : ""}`);
  fill("save-outcome", ...(asked === null ? [] : outcome(saving)));
  byId("replace").hidden = !saving?.refused;
  byId("save-now").disabled = asked !== null && (!saving || Boolean(saving.running));
}

async function save(event) {
  event.preventDefault();
  await flush();
  const request = {
    format: byId("format").value,
    with_fits: form.what.value === "all",
    replace: event.submitter.id === "replace",
  };
  try {
    if (unsaved.size) throw new Error("Some edits have not reached lineament label yet.");
    asked = await post("save", request);
    pollSoon();
    changed();
  } catch (error) {
    fill("save-outcome", bold(error.message, "failed"));
  }
}

export function openFinishing() {
  asked = state.status.saving?.running ? state.status.saving.number : null;
  byId("save").showModal();
  changed();
}

export function startFinishing() {
  const { formats, format } = state.job;
  byId("format").append(
    ...formats.map(({ name, title }) => element("option", { value: name, selected: name === format }, title)),
  );
  form.addEventListener("submit", save);
  form.addEventListener("change", () => {
    if (!state.status.saving?.running) asked = null;
    changed();
  });
  onChange(paint);
}
