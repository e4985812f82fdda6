// The mouse, pen or finger on the image.

import { byId, fill } from "./dom.js";
import { markNear } from "./drawing.js";
import { addInBox, moveSelected, placeNext, startDrag, toggleJoin } from "./editing.js";
import { edit } from "./history.js";
import { view, zoomBy } from "./stage.js";
import {
  boundsOf,
  changed,
  distance,
  isSchemeOpen,
  objects,
  pendingPoint,
  selectedMark,
  selectedObject,
  state,
  update,
} from "./state.js";

/** In screen pixels: how near a point is grabbed, and how far the pointer moves before a click is a drag. */
const [REACH, PLACING_REACH, SLACK] = [14, 6, 3];
/** With Shift held, a dragged point moves this share of the pointer's way. */
const FINE = 0.2;
const [WHEEL_ZOOM, PINCH_ZOOM] = [0.002, 0.012];

let press = null;

export const isPressed = () => press !== null;
const isPlacing = () => state.tool !== "join" && (state.tool !== "move" || Boolean(pendingPoint()) || isSchemeOpen());

function markAt(spot) {
  if (!["move", "join"].includes(state.tool)) return null;
  return markNear(view, objects(), spot, isPlacing() ? PLACING_REACH : REACH);
}

// Each of these begins a drag from a spot, and returns what its moves and its end do.

function panning(from) {
  const held = view.toImage(from);
  return { move: (spot) => view.hold(held, spot) };
}

function movingPoint(from) {
  const drag = startDrag();
  let [place, last] = [selectedMark().at, from];
  return {
    move(spot, event) {
      place = place.map((value, axis) => value + ((spot[axis] - last[axis]) / view.zoom) * (event.shiftKey ? FINE : 1));
      last = spot;
      drag.move(place);
      state.gesture = { magnify: place };
    },
    end: drag.end,
  };
}

function boxing(from) {
  const corner = view.toImage(from);
  return {
    move: (spot) => update({ gesture: { box: [corner, view.toImage(spot)] } }),
    end({ box }) {
      state.tool = "move";
      addInBox(boundsOf(box));
    },
  };
}

function measuring(from) {
  const start = view.toImage(from);
  return {
    move: (spot) => update({ gesture: { line: [start, view.toImage(spot)], magnify: view.toImage(spot) } }),
    end: ({ line }) => askLength(line),
  };
}

function askLength(line) {
  if (!distance(...line)) return;
  update({ gesture: { line }, tool: "move" });
  fill("ruler-pixels", `These ${distance(...line).toFixed(1)} pixels are`);
  byId("ruler").showModal();
  byId("length").select();
}

function setScale(event) {
  event.preventDefault();
  const scale = (byId("length").valueAsNumber * byId("unit").value) / distance(...state.gesture.line);
  const isForAll = new FormData(event.target).get("scope") === "all";
  edit(() => {
    if (isForAll) state.settings.scale = scale;
    state.sheet.document.scale = isForAll ? null : scale;
  });
  byId("ruler").close();
}

function dragFor({ spot, mark, isMain }) {
  if (isMain && state.tool === "ruler") return measuring(spot);
  if (isMain && state.tool === "object" && state.status.model) return boxing(spot);
  return isMain && mark && state.tool === "move" ? movingPoint(spot) : panning(spot);
}

function click({ spot, mark, previous }, event) {
  const place = view.toImage(spot);
  if (state.tool === "ruler") {
    if (state.gesture.line) askLength([state.gesture.line[0], place]);
    else update({ gesture: { line: [place, place] } });
  } else if (mark) {
    if (state.tool === "join" && previous && previous !== mark.point) toggleJoin(previous, mark.point);
  } else if (event.shiftKey && state.point && selectedObject()) {
    moveSelected(place);
  } else if (state.tool === "join" || !placeNext(place)) {
    update({ point: null });
  }
}

function onDown(event) {
  if (press || !state.sheet?.size) return;
  document.activeElement.blur();
  const [spot, isMain] = [view.spotOf(event), event.button === 0];
  const mark = isMain && !(event.shiftKey && state.point && markAt(spot)?.point !== state.point) ? markAt(spot) : null;
  press = { spot, mark, isMain, previous: state.point, pointer: event.pointerId };
  if (mark) update({ object: mark.object, point: mark.point });
  view.canvas.setPointerCapture(event.pointerId);
}

function onMove(event) {
  if (!state.sheet || (press && press.pointer !== event.pointerId)) return;
  const spot = view.spotOf(event);
  if (press) {
    if (distance(spot, press.spot) > SLACK) press.drag ??= dragFor(press);
    press.drag?.move(spot, event);
    view.canvas.style.cursor = state.gesture.magnify
      ? "none"
      : press.drag && !state.gesture.box
        ? "grabbing"
        : "crosshair";
    return changed();
  }
  const [hover, place] = [markAt(spot), view.toImage(spot)];
  const magnify = isPlacing() && !hover && state.tool !== "object" ? place : null;
  const line = state.tool === "ruler" && state.gesture.line ? [state.gesture.line[0], place] : null;
  view.canvas.style.cursor = hover ? "pointer" : isPlacing() ? "crosshair" : "grab";
  if (magnify || state.gesture.magnify || hover?.point !== state.hover?.point)
    update({ hover, gesture: { magnify, line } });
}

function onUp(event) {
  if (press?.pointer !== event.pointerId) return;
  const [ended, { gesture }] = [press, state];
  press = null;
  if (ended.drag) {
    update({ gesture: {}, hover: null });
    ended.drag.end?.(gesture);
  } else if (ended.isMain && event.type === "pointerup") {
    click(ended, event);
  }
  view.canvas.style.cursor = "";
}

function onWheel(event) {
  event.preventDefault();
  const speed = event.ctrlKey && Math.abs(event.deltaY) < 50 ? PINCH_ZOOM : WHEEL_ZOOM;
  if (state.sheet) zoomBy(Math.exp(-event.deltaY * speed), view.spotOf(event));
}

export function startPointer() {
  const leave = () => byId("ruler").open || update({ hover: null, gesture: { line: state.gesture.line } });
  const handlers = {
    pointerdown: onDown,
    pointermove: onMove,
    pointerup: onUp,
    pointercancel: onUp,
    pointerleave: leave,
  };
  for (const [type, handler] of Object.entries(handlers)) view.canvas.addEventListener(type, handler);
  view.canvas.addEventListener("wheel", onWheel, { passive: false });
  view.canvas.addEventListener("contextmenu", (event) => event.preventDefault());
  if (state.job.unit !== "mm") byId("unit").replaceChildren(new Option("in the labels’ unit", 1));
  byId("ruler-form").addEventListener("submit", setScale);
  byId("ruler").addEventListener("close", () => update({ gesture: {} }));
}
