// The list of points, and the reference picture that shows which is which.

import { byId, element, figures, fill, penFor } from "./dom.js";
import { drawObject, markNear, radiiOf } from "./drawing.js";
import { rename, select } from "./editing.js";
import { get } from "./requests.js";
import {
  boundsOf,
  changed,
  kindOf,
  objects,
  onChange,
  pendingPoint,
  placesOf,
  pointIds,
  selectedObject,
  state,
} from "./state.js";
import { drawPicture } from "./tiles.js";
import { View } from "./view.js";

const OBJECT_SHARE = 0.8;
/** The reference picture is small, so it names at most so many points. */
const MOST_NAMED = 20;

const view = new View(byId("reference"));
let reference = { key: "" };
let [listed, scrolledTo] = ["", null];

const currentPoint = () => state.hover?.point ?? pendingPoint() ?? state.point;

function rowFor({ id }, index) {
  const name = element("input", { placeholder: "Name it", ariaLabel: `Name of point ${index}`, spellcheck: false });
  name.addEventListener("change", () => rename(id, name.value.trim()));
  // The first click on a row only selects it, so that the keys stay with the image.
  name.addEventListener("mousedown", (event) => state.point !== id && event.preventDefault());
  const row = element("li", {}, element("b", {}, String(index)), name, element("small"));
  row.addEventListener("click", () => {
    if (document.activeElement !== name) document.activeElement.blur();
    select(state.object, id);
  });
  name.addEventListener("focus", () => select(state.object, id));
  return row;
}

export function editName() {
  paintList();
  byId("points").children[pointIds().indexOf(state.point)].querySelector("input").select();
}

function noteOn(mark) {
  if (!mark) return objects().length ? "to place" : "";
  if (mark.missing) return "missing";
  if (mark.hidden) return "hidden";
  if (mark.suggestion) return "disputed";
  return mark.covariance ? `± ${figures(radiiOf(mark)[0])} px` : "";
}

function paintList() {
  const [list, { points }, object] = [byId("points"), state.scheme, selectedObject()];
  if (listed !== pointIds().join()) list.replaceChildren(...points.map(rowFor));
  listed = pointIds().join();
  const current = pendingPoint() ?? state.point;
  for (const [index, { id, name }] of points.entries()) {
    const [row, mark] = [list.children[index], object?.marks[id]];
    const [, input, note] = row.children;
    Object.assign(row, { className: kindOf(mark), ariaCurrent: String(id === current) });
    if (document.activeElement !== input) input.value = name;
    if (note.textContent !== noteOn(mark)) note.textContent = noteOn(mark);
    if (id === current && id !== scrolledTo) row.scrollIntoView({ block: "nearest" });
  }
  scrolledTo = current;
  byId("no-points").hidden = points.length > 0;
  const which = objects().length > 1 ? [`Object ${state.object + 1} of ${objects().length}`] : [];
  fill("object-text", [...which, ...(object?.mirrored ? ["Mirrored"] : [])].join(" · "));
}

async function loadReference(key) {
  reference = { ...reference, key };
  const [image] = state.status.reference;
  const loaded = await get("reference", { image }).catch(() => null);
  if (!loaded || reference.key !== key) return;
  const object = loaded.objects.reduce((a, b) => (placesOf(b).length > placesOf(a).length ? b : a), undefined);
  reference = { key, image, size: loaded.size, object };
  changed();
}

/** A checked object or, until there is one, the model's mean shape. */
function referenceObject() {
  const shape = Object.entries(state.status.model?.shape ?? {});
  if (state.status.reference && reference.object) return reference.object;
  return { marks: Object.fromEntries(shape.map(([id, [x, y]]) => [id, { at: [100 * x, 100 * y] }])) };
}

function paintReference() {
  const key = String(state.status.reference ?? "");
  if (key && key !== reference.key) loadReference(key);
  const object = referenceObject();
  byId("guide").hidden = placesOf(object).length < 2;
  if (byId("guide").hidden) return;
  const box = boundsOf(placesOf(object));
  view.frame(box, view.zoomFor(box, OBJECT_SHARE));
  const pen = penFor(view.measure().canvas);
  if (object === reference.object) drawPicture(pen, view, reference.image, reference.size);
  const isNamed = state.scheme.points.length <= MOST_NAMED;
  drawObject(pen, view, object, { small: true, names: isNamed && !currentPoint(), current: currentPoint() });
}

export function startPoints() {
  onChange(paintList);
  onChange(paintReference);
  view.canvas.addEventListener("click", (event) => {
    const nearest = markNear(view, [referenceObject()], view.spotOf(event), Infinity);
    if (nearest) select(state.object, nearest.point);
  });
}
