// Going from image to image, and keeping up with the model and with other tabs.

import { toast } from "./dom.js";
import { edit, forget, imageKey, steps, travel } from "./history.js";
import { flush, revisions, setConnected, tab, unsaved } from "./outbox.js";
import { isPressed } from "./pointer.js";
import { get, post } from "./requests.js";
import { frameNewImage } from "./stage.js";
import { changed, objects, pointName, state, unplaced, update } from "./state.js";
import { preload, retryTiles } from "./tiles.js";

/** Between questions about the model: the shorter while the user is waiting for its first proposal. */
const [POLL_MILLISECONDS, EAGER_MILLISECONDS] = [1000, 100];

export const visited = [];
/** The image that is to come next, whose picture and proposal have been got ready. */
let upcoming = null;
let [moves, isMoving] = [0, false];
let wake = () => {};

export const isBusy = () => isMoving || isPressed();

/** The document to use, of the program's and this tab's unsaved one. */
function adopt(key, { document, revision }) {
  if (unsaved.has(key)) return structuredClone(unsaved.get(key));
  if (revision !== revisions.get(key)) forget(key);
  revisions.set(key, revision);
  return document;
}

export async function loadDocuments() {
  await flush();
  const [before, documents] = [state.sheet?.version, await get("documents")];
  if (before !== state.sheet?.version) return;
  update({ scheme: adopt("scheme", documents.scheme), settings: adopt("settings", documents.settings) });
}

async function fetchSheet(image) {
  const sheet = await get("sheet", { image });
  const isShown = sheet.size && (await preload(image, sheet.size));
  return { ...sheet, id: image, version: 0, problem: sheet.problem || (isShown ? "" : "This image cannot be read.") };
}

function present(sheet) {
  const key = imageKey(sheet.id);
  update({
    sheet: { ...sheet, isEdited: unsaved.has(key), document: adopt(key, sheet) },
    object: 0,
    point: null,
    hover: null,
  });
}

/** Nothing can be edited on the way, so no key meant for one image lands on the next. */
export async function show(wanted, { isBack = false } = {}) {
  const move = ++moves;
  isMoving = true;
  try {
    const image = await wanted;
    if (image == null) return;
    if (unsaved.has(imageKey(image))) await flush();
    const sheet = await fetchSheet(image);
    if (move !== moves) return;
    if (state.sheet && !isBack && state.sheet.id !== image) visited.push(state.sheet.id);
    present(sheet);
    update({ tool: "move", gesture: {} });
    frameNewImage();
    upcoming = null;
    post("visit", { image }).catch(() => {});
    wake();
  } finally {
    if (move === moves) isMoving = false;
  }
}

/** Load the image on show again, unless the user has touched it meanwhile. */
export async function refresh() {
  const { sheet } = state;
  const [{ version }, wasEmpty] = [sheet, !objects().length];
  const fresh = await fetchSheet(sheet.id);
  if (state.sheet !== sheet || sheet.version !== version || isBusy()) return;
  present(fresh);
  if (wasEmpty) frameNewImage();
}

async function pickNext() {
  const image = upcoming ?? (await flush().then(() => get("next", { image: state.sheet.id }))).image;
  if (image == null) toast("That was the last image. Save and finish when you are ready.");
  return image;
}

export function accept() {
  const index = objects().findIndex((object) => unplaced(object).length);
  if (index >= 0) {
    update({ object: index, point: unplaced(objects()[index])[0] });
    return toast(`Place ${pointName(state.point)} first, or press X if this object has none.`);
  }
  edit(() => {
    for (const object of objects()) {
      object.checked = true;
      for (const [id, { at, hidden, missing }] of Object.entries(object.marks)) {
        object.marks[id] = { at, hidden, missing, placed: !missing };
      }
    }
    state.sheet.document.verdict = "accepted";
  });
  return show(pickNext());
}

export function skip() {
  const { sheet } = state;
  edit(() => {
    // A proposal is not worth keeping: if the user comes back, a better model makes another.
    if (sheet.state === "new" && !sheet.isEdited) sheet.document.objects = [];
    sheet.document.verdict = "skipped";
  });
  return show(pickNext());
}

export function showNeighbour(step) {
  const order = [...state.job.names.keys()];
  return show(order.at((order.indexOf(state.sheet.id) + step) % order.length));
}

async function showAfterTravel(image) {
  if (image !== state.sheet.id) await show(image);
}

export const undo = () => showAfterTravel(travel(steps.done, steps.undone, "before"));
export const redo = () => showAfterTravel(travel(steps.undone, steps.done, "after"));

/** A newer model's proposal replaces one that the user may be studying only if it has more to show. */
function lacksProposal({ sheet, status: { model } }) {
  if (!model || sheet.isEdited || sheet.model === model.key || ["checked", "started"].includes(sheet.state))
    return false;
  const isShort = objects().some(({ marks }) => model.ids.some((id) => !marks[id]));
  return !sheet.model || !objects().length || isShort || sheet.tolerance !== model.tolerance;
}

async function prepare(image, move) {
  const sheet = await fetchSheet(image).catch(() => null);
  if (sheet && move === moves) upcoming = image;
}

async function poll() {
  const [{ id }, move] = [state.sheet, moves];
  const status = await get("status", { image: id });
  update({ status });
  setConnected(true);
  if (move !== moves || isBusy()) return;
  const isForeign = (key) => {
    const [revision, writer] = status.revisions[key];
    return writer !== tab && revision > revisions.get(key) && !unsaved.has(key);
  };
  if (isForeign("scheme") || isForeign("settings")) await loadDocuments();
  if (isForeign(imageKey(id)) || lacksProposal(state)) await refresh();
  if (status.next !== upcoming && move === moves) {
    upcoming = null;
    if (status.next != null) prepare(status.next, move);
  }
}

export const pollSoon = () => wake();

export async function keepUp() {
  for (;;) {
    const woken = new Promise((resolve) => {
      wake = resolve;
    });
    await poll().catch((error) => {
      if (error.status === undefined) reportError(error);
      setConnected(false);
      retryTiles();
      changed();
    });
    const isWaiting = state.status.saving?.running || (!state.status.model && state.status.activity === "training");
    await Promise.race([
      woken,
      new Promise((resolve) => setTimeout(resolve, isWaiting ? EAGER_MILLISECONDS : POLL_MILLISECONDS)),
    ]);
  }
}
