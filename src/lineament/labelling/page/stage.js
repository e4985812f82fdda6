// The image on show, with its objects and the magnifier.

import { byId, figures, fill, penFor } from "./dom.js";
import { COLOURS, drawLabel, drawObject, isCrowd, segment, stroke } from "./drawing.js";
import {
  boundsOf,
  changed,
  distance,
  isUnsure,
  objects,
  onChange,
  placesOf,
  scale,
  selectedObject,
  state,
} from "./state.js";
import { drawPicture } from "./tiles.js";
import { View } from "./view.js";

const MAGNIFICATION = 3;
const MAGNIFIER_GAP = 36;
/** A new image is zoomed to its object, but at most this much, so that a wrong proposal is seen to be wrong. */
const MOST_FRAMING = 3;
const [IMAGE_SHARE, OBJECT_SHARE] = [0.97, 0.72];

export const view = new View(byId("canvas"));
const magnified = new View(byId("magnifier"));

const wholeBox = () => [-0.5, -0.5, ...(state.sheet.size ?? [1, 1]).map((side) => side - 0.5)];
const wholeZoom = () => view.zoomFor(wholeBox(), IMAGE_SHARE);
export const areNamesShown = () => state.show.names ?? !isCrowd();

export function frameWhole() {
  view.frame(wholeBox(), wholeZoom());
  changed();
}

export function frameObject(most = Infinity) {
  const places = placesOf(selectedObject());
  if (places.length < 2) return frameWhole();
  const zoom = Math.min(view.zoomFor(boundsOf(places), OBJECT_SHARE), most * wholeZoom());
  if (zoom <= wholeZoom()) return frameWhole();
  view.frame(boundsOf(places), zoom);
  // Show picture in place of the empty space beyond its edge.
  view.centre = view.centre.map((value, axis) => {
    const [half, length] = [view.size[axis] / 2 / zoom, state.sheet.size[axis]];
    const isInside = places.every((place) => place[axis] >= 0 && place[axis] < length);
    const inner = (1 + OBJECT_SHARE) / 2;
    if (!isInside) return value;
    return 2 * half > length ? length / 2 : Math.min(Math.max(value, half * inner), length - half * inner);
  });
  changed();
}

export function frameNewImage() {
  const isAlone = objects().length === 1 && !state.status.model?.several;
  if (isAlone && !isUnsure(objects()[0]) && state.sheet.size) frameObject(MOST_FRAMING);
  else frameWhole();
}

export function zoomBy(factor, spot = view.size.map((side) => side / 2)) {
  view.zoomAt(spot, factor, wholeZoom() / 2);
  changed();
}

/** Pan to a place if it is out of sight. */
export function reveal(place) {
  const spot = view.measure().toScreen(place);
  if (spot.some((value, axis) => value < 0 || value > view.size[axis])) view.centre = [...place];
}

function paint() {
  const { sheet, show, gesture } = state;
  const pen = penFor(view.measure().canvas);
  if (sheet.size) drawPicture(pen, view, sheet.id, sheet.size);
  for (const [index, object] of show.marks ? objects().entries() : []) {
    const isSelected = index === state.object;
    const hovered = state.hover?.object === index ? state.hover.point : null;
    const current = hovered ?? (isSelected ? state.point : null);
    drawObject(pen, view, object, {
      ellipses: show.ellipses,
      names: isSelected && areNamesShown(),
      current,
      faint: !isSelected,
    });
  }
  if (gesture.box) {
    const [[x0, y0], [x1, y1]] = gesture.box.map((place) => view.toScreen(place));
    stroke(pen, () => pen.rect(x0, y0, x1 - x0, y1 - y0), "#fff", 1.5, [6, 4]);
  }
  if (gesture.line) drawRuler(pen, ...gesture.line);
  paintMagnifier();
  fill("zoom", `${Math.round(100 * view.zoom)}%`);
  const dimensions = sheet.size ? `${sheet.size.join(" × ")} px` : "";
  fill("measures", dimensions + (scale() ? ` · ${figures(scale(), 4)} ${state.job.unit} a pixel` : ""));
}

function drawRuler(pen, from, to) {
  const [start, end] = [view.toScreen(from), view.toScreen(to)];
  const angle = Math.atan2(end[1] - start[1], end[0] - start[0]);
  const [dx, dy] = [-7 * Math.sin(angle), 7 * Math.cos(angle)];
  const ticks = [start, end].map(([x, y]) => [
    [x - dx, y - dy],
    [x + dx, y + dy],
  ]);
  stroke(pen, () => [[start, end], ...ticks].map((ends) => segment(pen, ...ends)), "#fff");
  drawLabel(pen, end, `${distance(from, to).toFixed(1)} px`, true);
}

function paintMagnifier() {
  const { canvas } = magnified;
  const place = state.gesture.magnify;
  canvas.hidden = !place || !state.sheet.size;
  if (canvas.hidden) return;
  const [side, [x, y]] = [canvas.offsetWidth, view.toScreen(place)];
  // Towards the nearer edge, where it covers less of the object, if there is room.
  const [width] = view.size;
  const isLeft = x < width / 2 ? x > MAGNIFIER_GAP + side : x + MAGNIFIER_GAP + side > width;
  canvas.style.left = `${isLeft ? x - MAGNIFIER_GAP - side : x + MAGNIFIER_GAP}px`;
  canvas.style.top = `${Math.max(y - side, 4)}px`;
  Object.assign(magnified, { centre: place, zoom: Math.max(MAGNIFICATION * view.zoom, 1) });
  const pen = penFor(magnified.measure().canvas);
  drawPicture(pen, magnified, state.sheet.id, state.sheet.size);
  const [middle] = magnified.middle;
  const along = (angle, reach) => [middle + reach * Math.cos(angle), middle + reach * Math.sin(angle)];
  const arms = [0, 1, 2, 3].map((turn) => (turn * Math.PI) / 2);
  stroke(pen, () => arms.map((angle) => segment(pen, along(angle, 5), along(angle, 24))), COLOURS.placed, 1.5);
}

function setLevels(brightness, contrast) {
  byId("brightness").value = brightness;
  byId("contrast").value = contrast;
  const span = 2 ** -byId("contrast").valueAsNumber;
  state.levels = { black: 0.5 - byId("brightness").valueAsNumber * 0.5 - span / 2, span };
  changed();
}

export const resetLevels = () => setLevels(0, 0);

export function adjustLevels(brightness = 0, contrast = 0) {
  setLevels(byId("brightness").valueAsNumber + brightness, byId("contrast").valueAsNumber + contrast);
}

export function startStage() {
  onChange(paint);
  new ResizeObserver(changed).observe(view.canvas);
  byId("levels").addEventListener("input", () => adjustLevels());
}
