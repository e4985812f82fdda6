// All that the page shows, what follows from it, and the call that has it drawn again.

/** A point is marked as doubtful if it is this likely to be beyond the tolerance. */
const DOUBTFUL = 0.2;

export const state = {
  /** What does not change: the images' names, the formats and the size of a tile. */
  job: null,
  scheme: null,
  settings: null,
  /** The image on show: its id, size, and `document`, which holds its objects. */
  sheet: null,
  /** The program's latest word on the model and on what is left. */
  status: { counts: {}, forecast: {}, model: null, reference: null },
  /** The index of the selected object, and the id of the selected point. */
  object: 0,
  point: null,
  hover: null,
  /** "move", "object", "point", "join" or "ruler". */
  tool: "move",
  /** What the pointer is doing: `magnify` at a place, and a `box` or `line` between two. */
  gesture: {},
  show: { marks: true, ellipses: true, names: null, levels: false },
  levels: { black: 0, span: 1 },
};

const painters = [];
let isDue = false;

export const onChange = (painter) => painters.push(painter);

export function changed() {
  if (isDue) return;
  isDue = true;
  requestAnimationFrame(() => {
    isDue = false;
    if (state.sheet) for (const painter of painters) painter();
  });
}

export function update(values) {
  Object.assign(state, values);
  changed();
}

export const objects = () => state.sheet.document.objects;
export const selectedObject = () => objects()[state.object];
export const selectedMark = () => selectedObject()?.marks[state.point];
export const pointIds = () => state.scheme.points.map((point) => point.id);
export const isFree = (mark) => !(mark?.placed || mark?.missing);
export const unplaced = (object) => pointIds().filter((id) => !object?.marks[id]);

/** Until an image is accepted, each click beyond the known points adds one to the scheme. */
export const isSchemeOpen = () => !state.scheme.points.length || !(state.status.reference || state.status.model);

export function pointName(id) {
  const index = pointIds().indexOf(id);
  return state.scheme.points[index]?.name || `point ${index}`;
}

/** Whether a proposal that the user has not touched is more likely wrong than right, as a whole. */
export const isUnsure = (object) => object?.confidence < 0.5 && !Object.values(object.marks).some((m) => m.placed);

export function kindOf(mark) {
  if (!mark) return "unplaced";
  if (mark.missing) return "missing";
  if (mark.doubt > DOUBTFUL) return "doubtful";
  return mark.placed ? "placed" : "proposed";
}

/** The places of an object's points that are in the scheme and on the object. */
export function placesOf(object) {
  return pointIds().flatMap((id) => (object?.marks[id]?.at && !object.marks[id].missing ? [object.marks[id].at] : []));
}

export function boundsOf(places) {
  const [xs, ys] = [0, 1].map((axis) => places.map((place) => place[axis]));
  return [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
}

export const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

/** The mean of the width and height of an object's points, which is the unit of errors. */
export function sizeOf(object) {
  const [x0, y0, x1, y1] = boundsOf(placesOf(object));
  return Math.max((x1 - x0 + y1 - y0) / 2, 0);
}

export const scale = () => state.sheet.document.scale ?? state.settings.scale ?? state.sheet.fileScale;

/** The point that the next click places. A model fills in the rest from two, so those should be far apart. */
export function pendingPoint() {
  const object = state.tool === "object" ? undefined : selectedObject();
  const open = unplaced(object);
  if (open.includes(state.point)) return state.point;
  const shape = state.status.model?.shape;
  const known = shape ? open.filter((id) => shape[id]) : [];
  if (!known.length) return open[0];
  const from = pointIds().find((id) => object?.marks[id]?.at && shape[id]);
  const reach = (id) => distance(shape[id], shape[from] ?? [0, 0]);
  return known.reduce((best, id) => (reach(id) > reach(best) ? id : best));
}

export const STATE_NAMES = {
  new: "Not checked",
  proposed: "Fit to check",
  labelled: "Label to review",
  started: "Started",
  incomplete: "Lacks a point",
  checked: "Checked",
  skipped: "Skipped",
};
