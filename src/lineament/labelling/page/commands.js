// Everything that a key or a button does, in one table. The buttons' tips and the list of keys come from it.

import { byId } from "./dom.js";
import * as editing from "./editing.js";
import { openFinishing } from "./finishing.js";
import { openGrid } from "./grid.js";
import { steps } from "./history.js";
import { accept, redo, show, showNeighbour, skip, undo, visited } from "./navigation.js";
import { editName } from "./points.js";
import { adjustLevels, areNamesShown, frameObject, frameWhole, resetLevels, view, zoomBy } from "./stage.js";
import { objects, pendingPoint, placesOf, pointIds, selectedMark, selectedObject, state, update } from "./state.js";

const ZOOM_STEP = 1.5;
/** In screen pixels, for one press of an arrow key. */
const [NUDGE, LONG_NUDGE, PAN] = [1, 10, 80];
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const hasModel = () => state.status.model;
const hasPoint = () => pointIds().includes(state.point);
const hasPlace = () => selectedMark()?.at && !selectedMark().missing;

/** `can` says whether it may run now, `isOn` whether its button is lit, and `repeats` that its key may be held. */
const command = (keys, text, run, more = {}) => ({ keys: keys.split(" "), text, run, ...more });

function tool(keys, text, name, can) {
  const isOn = () => state.tool === name;
  const run = () => update({ tool: isOn() ? "move" : name, gesture: {}, point: null });
  return command(keys, text, run, { isOn, can });
}

function layer(keys, text, name, isOn = () => state.show[name]) {
  return command(keys, text, () => update({ show: { ...state.show, [name]: !isOn() } }), { isOn });
}

function nudge(event) {
  const reach = hasPlace() ? (event.shiftKey ? LONG_NUDGE : NUDGE) : PAN;
  const moved = (place) => place.map((value, axis) => value + (ARROWS[event.key][axis] * reach) / view.zoom);
  if (hasPlace()) return editing.moveSelected(moved(selectedMark().at), { amends: event.repeat });
  view.centre = moved(view.centre);
  update({});
}

export const GROUPS = {
  Images: {
    accept: command("Enter", "Accept, and go to the next image", accept, {
      can: () => objects().some((each) => placesOf(each).length),
    }),
    empty: command("Shift+Enter", "Accept an image with no object", accept, {
      can: () => !objects().length && pointIds().length && state.sheet.size,
    }),
    skip: command("S", "Skip this image", skip),
    back: command("B", "Back to the last image", () => show(visited.pop(), { isBack: true }), {
      can: () => visited.length,
    }),
    earlier: command(", PageUp", "Previous image by name", () => showNeighbour(-1)),
    later: command(". PageDown", "Next image by name", () => showNeighbour(1)),
    grid: command("G", "All images", openGrid),
    save: command("Ctrl+S", "Save and finish", openFinishing),
  },
  Points: {
    worst: command("W", "Select the worst point, then the next", editing.selectWorst),
    previous: command("[ Q", "Select the previous point", () => editing.selectNeighbour(-1), { repeats: true }),
    following: command("] A", "Select the next point", () => editing.selectNeighbour(1), { repeats: true }),
    nudge: command(Object.keys(ARROWS).join(" "), "Nudge it, further with Shift; or pan", nudge, { repeats: true }),
    hidden: command("H", "Hidden: it is there, but covered", editing.toggleHidden, {
      can: hasPlace,
      isOn: () => selectedMark()?.hidden,
    }),
    missing: command("X", "Missing: this object has none", editing.toggleMissing, {
      can: () => pendingPoint() || selectedMark(),
      isOn: () => selectedMark()?.missing,
    }),
    release: command("U", "Release it: let the model place it", editing.release, {
      can: () => hasModel() && hasPlace() && (selectedMark().placed || selectedMark().suggestion),
    }),
  },
  Objects: {
    object: tool("N", "New object, from a box or two clicks", "object", () => pointIds().length),
    anew: command("D", "Delete the object, and place it anew", editing.placeAnew, { can: selectedObject }),
    find: command("F", "Find more objects", editing.findOthers, { can: hasModel }),
    flip: command("M", "Mirror it: it is of the other side", editing.flip, {
      can: () => hasModel()?.sided && selectedObject(),
    }),
    other: command("O", "Select the next object", () => editing.select((state.object + 1) % objects().length, null), {
      can: selectedObject,
    }),
    remove: command("Delete Backspace", "Delete the object", editing.remove, { can: selectedObject }),
    ruler: tool("R", "Set the scale with a ruler", "ruler"),
  },
  "The points that every object has": {
    point: tool("P", "Add a point", "point", selectedObject),
    rename: command("T F2", "Name the point", editName, { can: hasPoint }),
    join: tool("J", "Join points with lines", "join", () => pointIds().length > 1),
    removePoint: command("Shift+Delete", "Remove the point from every image", editing.removePoint, { can: hasPoint }),
  },
  View: {
    zoomIn: command("+ =", "Zoom in", () => zoomBy(ZOOM_STEP), { repeats: true }),
    zoomOut: command("-", "Zoom out", () => zoomBy(1 / ZOOM_STEP), { repeats: true }),
    whole: command("0", "The whole image", frameWhole),
    close: command("Z", "Zoom to the object", () => frameObject()),
    ellipses: layer("E", "Ellipses: 9 times in 10, the point is inside", "ellipses"),
    names: layer("L", "Names", "names", areNamesShown),
    peek: command("Space", "Hide the points, while it is held", () =>
      update({ show: { ...state.show, marks: false } }),
    ),
    levels: layer("C", "Brightness and contrast", "levels"),
    darker: command("1", "Darker", () => adjustLevels(-0.05), { repeats: true }),
    brighter: command("2", "Brighter", () => adjustLevels(0.05), { repeats: true }),
    flatter: command("3", "Less contrast", () => adjustLevels(0, -0.2), { repeats: true }),
    harder: command("4", "More contrast", () => adjustLevels(0, 0.2), { repeats: true }),
    resetLevels: command("5", "Reset both", resetLevels),
  },
  Anywhere: {
    undo: command("Ctrl+Z", "Undo", undo, { can: () => steps.done.length }),
    redo: command("Ctrl+Shift+Z Ctrl+Y", "Redo", redo, { can: () => steps.undone.length }),
    cancel: command("Escape", "Put down the tool", () =>
      update({ tool: "move", gesture: {}, point: null, show: { ...state.show, levels: false } }),
    ),
    help: command("?", "These keys", () => byId("help").showModal()),
  },
};

export const COMMANDS = Object.assign({}, ...Object.values(GROUPS));
