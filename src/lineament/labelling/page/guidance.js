// The words that say what to do now, and how much is left.

import { bold, byId, counted, figures, fill, key } from "./dom.js";
import { edit } from "./history.js";
import {
  isFree,
  isSchemeOpen,
  isUnsure,
  kindOf,
  objects,
  onChange,
  pendingPoint,
  pointIds,
  pointName,
  STATE_NAMES,
  selectedObject,
  sizeOf,
  state,
  unplaced,
} from "./state.js";

/** The user is told that they can stop once this share, at most, of the images left would need a correction. */
const GOOD_ENOUGH = 0.05;
/** And only once so many proposals have put the forecast to the test. */
const FEWEST_TRIALS = 10;

function toolHint() {
  const leave = [" ", key("Esc"), " cancels."];
  const first = pendingPoint() ? ["click its ", bold(pointName(pendingPoint()))] : ["click its first point"];
  return {
    object: [
      bold("New object: "),
      ...(state.status.model ? ["drag a box around it, or "] : []),
      ...first,
      ".",
      ...leave,
    ],
    point: [
      bold("Click where the new point is."),
      " The images that you have checked will come back for it.",
      ...leave,
    ],
    join: [
      bold("Click points in turn to join them,"),
      " or to part them. Click elsewhere for a new line. ",
      key("Esc"),
      " ends.",
    ],
    ruler: [bold("Draw along something whose length you know,"), " such as a scale bar.", ...leave],
  }[state.tool];
}

function placingHint() {
  const { status } = state;
  const click = ["Click ", bold(pointName(pendingPoint()))];
  if (objects().length) {
    const follows = status.model && unplaced(selectedObject()).length > 1;
    return [...click, follows ? ", and the rest will follow. " : ". ", key("X"), " if it is missing."];
  }
  if (status.model)
    return [bold("No object was found. "), ...click, ", or press ", key("N"), " and drag a box around it."];
  const isLearning = status.reference && !status.problem;
  return isLearning ? [bold("Learning from your first image…"), " Its proposal will appear here."] : [...click, "."];
}

function hint() {
  const { sheet, scheme } = state;
  if (sheet.problem) return [bold(sheet.problem, "failed"), " ", key("S"), " skips it."];
  if (toolHint()) return toolHint();
  if (!scheme.points.length) return [bold("Click each landmark of this object."), " Scroll to zoom, and drag to pan."];
  if (stateOfSheet() === "checked" && !objects().length) return ["You said that there is no object in this image."];
  if (pendingPoint()) return placingHint();
  if (isSchemeOpen()) return [bold("Click the next landmark,"), " or press ", key("Enter"), " if that was the last."];
  if (stateOfSheet() === "checked")
    return [bold("Checked."), " You can still move its points. ", key("Enter"), " goes on."];
  if (isUnsure(selectedObject())) {
    return [
      bold("The model is unsure of this one."),
      " Drag the wrong points, or press ",
      key("D"),
      " to place it anew.",
    ];
  }
  if (pointIds().some((id) => selectedObject().marks[id].suggestion)) {
    const lead = bold("The model disputes the amber points. ");
    return [lead, key("W"), " picks one, ", key("U"), " takes the model’s place, and ", key("Enter"), " accepts."];
  }
  const doubtful = objects().flatMap(({ marks }) => pointIds().filter((id) => kindOf(marks[id]) === "doubtful"));
  const lead = doubtful.length ? `${counted(doubtful.length, "doubtful point")}.` : "No point is doubtful.";
  return [bold(lead), " Drag any that are wrong, then press ", key("Enter"), ". ", key("W"), " picks the worst."];
}

function stateOfSheet() {
  const { sheet } = state;
  const lacksPoint = ({ checked, marks }) => checked && pointIds().some((id) => isFree(marks[id]));
  if (objects().some(lacksPoint)) return "incomplete";
  if (!sheet.isEdited) return sheet.state;
  if (sheet.document.verdict === "skipped") return "skipped";
  return sheet.document.verdict === "accepted" && objects().every((object) => object.checked) ? "checked" : "started";
}

function advice() {
  const { forecast, model, problem } = state.status;
  const { pending, corrections, error, trials } = forecast;
  if (problem) return [bold(`Training failed: ${problem}`, "failed")];
  if (pending === 0) return [bold("Every image is done.", "checked"), " Save and finish."];
  if (!model && state.status.reference) return ["The first model is on its way."];
  if (!model) return ["Label one image, and a model will propose the points of the others."];
  if (error == null) return ["Check a few more images, and this will say how many need you."];
  if (corrections == null) return ["Looking through the other images…"];
  if (pending === 1) return ["One image is left."];
  const [count, left] = [Math.round(corrections), `the ${pending.toLocaleString("en")} left`];
  if (corrections > Math.max(GOOD_ENOUGH * pending, 0.5)) {
    const lead = count < pending ? `About ${count.toLocaleString("en")}` : "All";
    return [
      bold(lead, "doubtful"),
      ` of ${left} probably need${count === 1 ? "s" : ""} a correction. The worst come first.`,
    ];
  }
  const few = `${count ? `Only about ${count}` : "Probably none"} of ${left} would need a correction.`;
  if (trials < FEWEST_TRIALS) return [few, ` Check ${Math.min(FEWEST_TRIALS - trials, pending)} more to be sure.`];
  return [bold("You can stop here. ", "checked"), few];
}

/** A share of an object's size as pixels of the object on show. */
function inPixels(share) {
  const size = sizeOf(selectedObject());
  return size > 0 ? ` · ${figures(share * size)} px` : "";
}

function activity() {
  const { model, activity } = state.status;
  if (activity) return { training: "Learning", surveying: "Looking ahead" }[activity];
  return model ? model.name || `Model of ${counted(model.objects, "object")}` : "";
}

function paint() {
  const { job, sheet, status, settings } = state;
  const { checked = 0, skipped = 0 } = status.counts;
  const { pending, corrections, error } = status.forecast;
  const total = job.names.size - skipped;
  fill("image-name", job.names.get(sheet.id));
  fill("image-state", STATE_NAMES[stateOfSheet()]);
  byId("image-state").className = `chip ${stateOfSheet()}`;
  fill("hint", ...hint());
  fill("checked", checked.toLocaleString("en"));
  fill("total", `of ${counted(total, "image")} checked${skipped ? `, ${skipped} skipped` : ""}`);
  const parts = error == null || corrections == null ? [checked, 0, 0] : [checked, corrections, pending - corrections];
  for (const [index, part] of parts.entries())
    byId("bar").children[index].style.width = `${(100 * part) / (total || 1)}%`;
  fill("advice", ...advice());
  const outliers = status.model?.outliers ?? [];
  byId("outliers").hidden = !outliers.length;
  fill("outlier-count", `${counted(outliers.length, "label")} may be wrong`);
  fill("outlier-lines", outliers.join("\n"));
  fill("activity", activity());
  byId("activity").classList.toggle("busy", Boolean(status.activity));
  fill("error", error == null ? "not known yet" : `${figures(100 * error)}% of size${inPixels(error)}`);
  fill("tolerance-text", `% of size${inPixels(settings.tolerance)}`);
  if (document.activeElement !== byId("tolerance")) byId("tolerance").value = figures(100 * settings.tolerance, 6);
}

export function startGuidance() {
  onChange(paint);
  byId("tolerance").addEventListener("change", ({ target }) => {
    if (target.reportValidity()) edit(() => Object.assign(state.settings, { tolerance: target.valueAsNumber / 100 }));
  });
}
