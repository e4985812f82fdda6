// Objects drawn on a canvas. Placed points are squares, proposed ones dots, and doubtful ones have a ring.

import { distance, kindOf, state } from "./state.js";

const style = getComputedStyle(document.documentElement);
const colour = (name) => style.getPropertyValue(`--${name}`);
export const COLOURS = {
  placed: colour("checked"),
  proposed: colour("proposed"),
  doubtful: colour("doubtful"),
  missing: colour("muted"),
  join: "#c3a6ff", // of no colour that veins, bones or edges have
};
const SHADOW = "#05080cd9";
/** The standard deviations to the edge of an ellipse that holds the true point 9 times in 10. */
const ELLIPSE_RADIUS = Math.sqrt(-2 * Math.log(0.1));
/** More points than this are drawn smaller, without names, and with an ellipse only where they are doubtful. */
const CROWD = 40;

export const isCrowd = () => state.scheme.points.length > CROWD;

/** Stroke a path over a dark edge, which shows on any picture. */
export function stroke(pen, trace, colour, width = 1.5, dashes = []) {
  pen.beginPath();
  trace();
  pen.setLineDash(dashes);
  Object.assign(pen, { strokeStyle: "#05080c73", lineWidth: width + 1.5 }).stroke();
  Object.assign(pen, { strokeStyle: colour, lineWidth: width }).stroke();
  pen.setLineDash([]);
}

export function segment(pen, from, to) {
  pen.moveTo(...from);
  pen.lineTo(...to);
}

const circle = (pen, spot, radius) => pen.arc(...spot, radius, 0, 2 * Math.PI);

export function drawObject(pen, view, object, { ellipses, names, current, small, faint } = {}) {
  const { points, joins } = state.scheme;
  const spotOf = (id) => object.marks[id]?.at && view.toScreen(object.marks[id].at);
  const isThere = (id) => spotOf(id) && !object.marks[id].missing;
  const radius = (isCrowd() ? 2.6 : 3.8) * (small ? 0.75 : 1);
  const shown = points.map((point, index) => ({
    ...point,
    index,
    mark: object.marks[point.id],
    spot: spotOf(point.id),
  }));
  pen.globalAlpha = faint ? 0.6 : 1;
  const lines = joins.filter((ends) => ends.every(isThere));
  stroke(pen, () => lines.map((ends) => segment(pen, ...ends.map(spotOf))), COLOURS.join, 1.2);
  for (const { id, mark, spot } of shown.filter(({ id }) => isThere(id))) {
    const isTelling = !isCrowd() || id === current || kindOf(mark) === "doubtful";
    if (ellipses && mark.covariance && isTelling) drawEllipse(pen, spot, mark, view.zoom, radius);
    if (mark.suggestion && !small) drawSuggestion(pen, spot, view.toScreen(mark.suggestion));
  }
  for (const { id, mark, spot } of shown) if (spot) drawMark(pen, spot, mark, radius, id === current);
  const taken = shown.flatMap(({ spot }) => (spot ? [[spot[0] - 5, spot[1] - 5, 10, 10]] : []));
  const named = [...shown.filter(({ id }) => id === current), ...shown.filter(({ id }) => names && id !== current)];
  for (const { id, name, index, spot } of named) {
    if (spot) drawLabel(pen, spot, name || String(index), id === current, taken);
  }
  pen.globalAlpha = 1;
}

/** The two half-axes of a proposed point's ellipse, the longer first. */
export function radiiOf({ covariance: [xx, xy, yy] }) {
  const [mean, half] = [(xx + yy) / 2, Math.hypot((xx - yy) / 2, xy)];
  return [mean + half, Math.max(mean - half, 0)].map((variance) => Math.sqrt(variance) * ELLIPSE_RADIUS);
}

function drawEllipse(pen, spot, mark, zoom, markRadius) {
  const [xx, xy, yy] = mark.covariance;
  const [long, short] = radiiOf(mark).map((radius) => radius * zoom);
  if (long < markRadius + 2) return;
  const tint = COLOURS[kindOf(mark)];
  stroke(pen, () => pen.ellipse(...spot, long, short, Math.atan2(2 * xy, xx - yy) / 2, 0, 2 * Math.PI), tint, 1.1);
}

function drawSuggestion(pen, from, to) {
  stroke(pen, () => segment(pen, from, to), COLOURS.doubtful, 1.2, [4, 3]);
  stroke(pen, () => circle(pen, to, 4), COLOURS.proposed);
}

function drawMark(pen, [x, y], mark, solidRadius, isCurrent) {
  const [kind, radius] = [kindOf(mark), solidRadius + (mark.hidden ? 1.5 : 0)];
  const outline = () =>
    mark.placed ? pen.rect(x - radius, y - radius, 2 * radius, 2 * radius) : circle(pen, [x, y], radius);
  if (isCurrent) stroke(pen, () => circle(pen, [x, y], radius + 8), "#fff", 2);
  if (mark.missing) {
    stroke(
      pen,
      () => [1, -1].map((sign) => segment(pen, [x - 4, y - 4 * sign], [x + 4, y + 4 * sign])),
      COLOURS.missing,
    );
  } else if (mark.hidden) {
    stroke(pen, outline, COLOURS[kind]);
  } else {
    pen.beginPath();
    outline();
    Object.assign(pen, { strokeStyle: SHADOW, lineWidth: 2.5 }).stroke();
    Object.assign(pen, { fillStyle: COLOURS[kind] }).fill();
  }
  if (kind === "doubtful" && !isCrowd()) stroke(pen, () => circle(pen, [x, y], radius + 3), COLOURS.doubtful, 1.2);
}

/** At the first corner of a spot where it covers none of the `taken` boxes. Only the current label is sure of a place. */
export function drawLabel(pen, [x, y], text, isCurrent, taken = []) {
  pen.font = `${isCurrent ? 600 : 500} 12px Inter, system-ui, sans-serif`;
  const [width, height, gap] = [pen.measureText(text).width + 8, 17, isCurrent ? 10 : 6];
  const [right, bottom] = [pen.canvas.width, pen.canvas.height].map((side) => side / devicePixelRatio);
  const corners = [y - gap - height, y + gap]
    .flatMap((top) => [x + gap, x - gap - width].map((left) => [left, top, width, height]))
    .filter(([left, top]) => left >= 0 && top >= 0 && left + width <= right && top + height <= bottom);
  const isFree = ([left, top]) =>
    taken.every(([x0, y0, w, h]) => left >= x0 + w || x0 >= left + width || top >= y0 + h || y0 >= top + height);
  const box = corners.find(isFree) ?? (isCurrent && corners[0]);
  if (!box) return;
  taken.push(box);
  pen.beginPath();
  pen.roundRect(...box, 4);
  Object.assign(pen, { strokeStyle: isCurrent ? SHADOW : "#0000", lineWidth: 1.5 }).stroke();
  Object.assign(pen, { fillStyle: isCurrent ? "#fff" : "#05080ca6" }).fill();
  Object.assign(pen, { fillStyle: isCurrent ? "#0b0e13" : "#fff" }).fillText(text, box[0] + 4, box[1] + 13);
}

/** The object's index and the point's id that are nearest to a spot of the canvas, if they are within reach. */
export function markNear(view, objects, spot, reach) {
  let nearest = null;
  for (const [object, { marks }] of objects.entries()) {
    for (const { id } of state.scheme.points) {
      const gap = marks[id]?.at ? distance(view.toScreen(marks[id].at), spot) : Infinity;
      if (gap < (nearest?.gap ?? reach)) nearest = { object, point: id, gap };
    }
  }
  return nearest;
}
