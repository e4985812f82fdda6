// What the user can do to objects, their points and the scheme, with the model's answers.

import { counted, toast } from "./dom.js";
import { commit, edit, snapshot } from "./history.js";
import { post } from "./requests.js";
import { frameWhole, reveal } from "./stage.js";
import {
  changed,
  isFree,
  isSchemeOpen,
  kindOf,
  objects,
  pendingPoint,
  placesOf,
  pointIds,
  selectedMark,
  selectedObject,
  state,
  update,
} from "./state.js";

const rounded = (place) => place.map((value) => Math.round(value * 1000) / 1000);

/** The model's answer, or null if the image has been edited or left since the question. */
async function ask(verb, question) {
  const { sheet } = state;
  const { version } = sheet;
  const answer = await post("ask", { image: sheet.id, verb, ...question });
  return state.sheet === sheet && sheet.version === version ? answer : null;
}

const canFollow = (object) => state.status.model?.ids.some((id) => isFree(object.marks[id]));

/** Have the selected object's free points follow its placed ones, as part of the last step. */
export async function follow(from = selectedObject()) {
  const index = state.object;
  const answer = canFollow(from) && (await ask("follow", { objects: [from] }));
  if (answer) edit(() => objects().splice(index, 1, ...answer), { amends: true });
}

function placed(place, old) {
  return { at: rounded(place), placed: true, hidden: Boolean(old?.hidden) };
}

/** Put a point where the user clicked: the pending one, or a new one of the scheme. False if there is none to put. */
export function placeNext(place) {
  const pending = state.tool === "point" ? undefined : pendingPoint();
  if (!pending && state.tool !== "point" && !isSchemeOpen()) return false;
  edit(() => {
    if (state.tool === "object" || !selectedObject()) state.object = objects().push({ marks: {}, checked: false }) - 1;
    state.point = pending ?? crypto.randomUUID().slice(0, 8);
    if (!pending) state.scheme.points.push({ id: state.point, name: "" });
    selectedObject().marks[state.point] = placed(place);
    state.tool = "move";
  });
  follow();
  return true;
}

export function moveSelected(place, options) {
  edit(() => Object.assign(selectedObject().marks, { [state.point]: placed(place, selectedMark()) }), options);
  return follow();
}

/** A drag of the selected point. The others answer as it goes, each time from where they were at its start. */
export function startDrag() {
  const [before, start, { point }] = [snapshot(), structuredClone(selectedObject()), state];
  let [isAsking, isOver] = [false, false];
  state.sheet.version++;

  async function askAgain() {
    const asked = start.marks[point];
    isAsking = true;
    const answer = await ask("follow", { objects: [start] }).catch(() => null);
    isAsking = false;
    if (isOver || !answer) return;
    Object.assign(selectedObject().marks, answer[0].marks, { [point]: start.marks[point] });
    changed();
    if (asked !== start.marks[point]) askAgain();
  }

  return {
    move(place) {
      start.marks[point] = placed(place, start.marks[point]);
      selectedObject().marks[point] = start.marks[point];
      if (!isAsking && canFollow(start)) askAgain();
    },
    end() {
      isOver = true;
      commit(before);
      follow(start);
    },
  };
}

export async function addInBox(box) {
  const answer = await ask("box", { box });
  if (answer) edit(() => update({ object: objects().push(...answer) - 1, point: null }));
}

export async function findOthers() {
  toast("Searching at every angle and on both sides…");
  const answer = await ask("find", { objects: objects() });
  if (!answer) return;
  toast(
    answer.length ? `Found ${counted(answer.length, "more object")}.` : "Found no other object. Press N to place one.",
  );
  if (answer.length) edit(() => update({ object: objects().push(...answer) - 1, point: null }));
}

export async function flip() {
  const index = state.object;
  const answer = await ask("flip", { objects: [selectedObject()] });
  if (answer) edit(() => objects().splice(index, 1, ...answer));
}

/** While the first image's clicks still make the scheme, a selected point is what the user means to take back. */
export function remove() {
  if (isSchemeOpen() && selectedMark()) return removePoint();
  edit(() => objects().splice(state.object, 1));
  toast("The object is deleted. Undo brings it back.");
  update({ object: 0, point: null, hover: null });
}

export function placeAnew() {
  edit(() => objects().splice(state.object, 1));
  update({ object: 0, point: null, hover: null, tool: "object" });
  frameWhole();
}

export function toggleHidden() {
  edit(() => Object.assign(selectedMark(), { hidden: !selectedMark().hidden }));
}

/** Of the point that is waiting to be placed, if there is one, and else of the selected one. */
export function toggleMissing() {
  edit(() => {
    if (!selectedObject()) state.object = objects().push({ marks: {}, checked: false }) - 1;
    const { marks } = selectedObject();
    const id = selectedMark()?.missing && !selectedMark().at ? state.point : (pendingPoint() ?? state.point);
    if (marks[id]?.missing && !marks[id].at) delete marks[id];
    else marks[id] = { ...marks[id], missing: !marks[id]?.missing };
    if (pendingPoint()) state.point = marks[id] ? null : id;
  });
  return follow();
}

/** Hand the selected point back to the model. */
export function release() {
  if (selectedMark().suggestion) return moveSelected(selectedMark().suggestion);
  edit(() => Object.assign(selectedMark(), { placed: false }));
  return follow();
}

export function toggleJoin(from, to) {
  const others = state.scheme.joins.filter((ends) => !(ends.includes(from) && ends.includes(to)));
  edit(() =>
    Object.assign(state.scheme, {
      joins: others.length < state.scheme.joins.length ? others : [...others, [from, to]],
    }),
  );
}

export function rename(id, name) {
  const { points } = state.scheme;
  if (points.some((point, index) => point.id !== id && (point.name || String(index)) === name)) {
    toast(`Another point is called ${name}.`);
  } else {
    edit(() => Object.assign(points[pointIds().indexOf(id)], { name }));
  }
  changed();
}

/** Its marks stay in the other images, so that undoing this loses nothing. */
export function removePoint() {
  const { scheme, point } = state;
  edit(() => {
    scheme.points = scheme.points.filter(({ id }) => id !== point);
    scheme.joins = scheme.joins.filter((ends) => !ends.includes(point));
  });
  update({ point: null, hover: null });
  toast("The point is removed from every image. Undo brings it back.");
}

export function select(object, point) {
  update({ object, point });
  const place = selectedMark()?.at ?? placesOf(selectedObject())[0];
  if (place) reveal(place);
}

export function selectNeighbour(step) {
  const ids = pointIds();
  select(state.object, ids.at((Math.max(ids.indexOf(state.point), step > 0 ? -1 : 0) + step) % ids.length));
}

/** Go through the points of all objects that are doubtful or only proposed, the worst first. */
export function selectWorst() {
  const open = objects()
    .flatMap(({ marks }, object) => pointIds().map((point) => ({ object, point, mark: marks[point] })))
    .filter(({ mark }) => ["doubtful", "proposed"].includes(kindOf(mark)))
    .sort((a, b) => b.mark.doubt - a.mark.doubt);
  const next = open[(open.findIndex(({ mark }) => mark === selectedMark()) + 1) % open.length];
  if (next) select(next.object, next.point);
}
