// Edits to the image on show, the scheme and the settings: each is saved, and can be undone.

import { send } from "./outbox.js";
import { changed, state } from "./state.js";

/** Each step has the `image` on which it was made, and for each key that it changed, `before` and `after`. */
export const steps = { done: [], undone: [] };

export const imageKey = (image) => `images/${image}`;

export function snapshot() {
  const { scheme, settings, sheet } = state;
  return structuredClone({ scheme, settings, [imageKey(sheet.id)]: sheet.document });
}

/** Make all that has changed since a snapshot one step. With `amends`, it is part of the last step instead. */
export function commit(before, { amends = false } = {}) {
  const step = amends && steps.done.length ? steps.done.at(-1) : { image: state.sheet.id, changes: {} };
  for (const [key, after] of Object.entries(snapshot())) {
    if (JSON.stringify(after) === JSON.stringify(before[key])) continue;
    step.changes[key] = { before: step.changes[key]?.before ?? before[key], after };
    state.sheet.isEdited ||= key === imageKey(state.sheet.id);
    send(key, after);
  }
  if (step !== steps.done.at(-1) && Object.keys(step.changes).length) {
    steps.done.push(step);
    steps.undone.length = 0;
  }
  state.sheet.version++;
  changed();
}

export function edit(change, options) {
  const before = snapshot();
  change();
  commit(before, options);
}

/** Undo or redo the latest step, and return the image on which it was made. */
export function travel(from, to, side) {
  const step = from.pop();
  to.push(step);
  for (const [key, change] of Object.entries(step.changes)) {
    const document = structuredClone(change[side]);
    if (key === imageKey(state.sheet.id)) Object.assign(state.sheet, { document, isEdited: true });
    else if (key in state) state[key] = document;
    send(key, document);
  }
  state.sheet.version++;
  state.object = Math.max(Math.min(state.object, state.sheet.document.objects.length - 1), 0);
  changed();
  return step.image;
}

/** Drop the steps that would undo what another tab has done to a document. */
export function forget(key) {
  for (const side of Object.keys(steps)) steps[side] = steps[side].filter((step) => !(key in step.changes));
}
