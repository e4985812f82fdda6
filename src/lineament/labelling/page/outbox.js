// Sends each edit to the program at once, holds it until that has it on disk, and says when it cannot.

import { byId } from "./dom.js";
import { get, post } from "./requests.js";

const RETRY_MILLISECONDS = 1000;
const CONFLICT = 409;
const STORAGE_KEY = `unsaved ${location.pathname}`;

/** A duplicated tab copies session storage, so a tab's name is never kept. */
export const tab = `tab-${crypto.randomUUID()}`;

/** By key ("scheme", "settings" or "images/7"): the revision that this tab last read or wrote. */
export const revisions = new Map();

/** By key: the documents that are not yet on disk. They outlive a reload. */
export const unsaved = new Map();

const listeners = { saved: () => {}, yielded: () => {} };
let sending = null;
let trouble = null;
let isConnected = true;

export function send(key, document) {
  unsaved.set(key, structuredClone(document));
  flush();
}

/** Resolves when everything is saved, or when it is clear that it cannot be for now. */
export function flush() {
  showTrouble();
  sending ??= drain().finally(() => {
    sending = null;
    showTrouble();
  });
  return sending;
}

export function setConnected(value) {
  isConnected = value;
  showTrouble();
}

async function drain() {
  while (unsaved.size && trouble?.status !== CONFLICT) {
    const [key, document] = unsaved.entries().next().value;
    const [kind, image] = key.split("/");
    try {
      const edit = { document, base: revisions.get(key) ?? 0, tab, image };
      revisions.set(key, await post(`put_${image ? "image" : kind}`, edit));
      if (unsaved.get(key) === document) unsaved.delete(key);
      trouble = null;
      listeners.saved();
    } catch (error) {
      trouble = { key, message: error.message, status: error.status };
      if (error.status !== CONFLICT) setTimeout(flush, RETRY_MILLISECONDS);
      return;
    }
  }
}

function showTrouble() {
  const isConflict = trouble?.status === CONFLICT;
  const subject = { scheme: "The points were", settings: "The settings were" }[trouble?.key] ?? "That image was";
  const cause = trouble?.status ? trouble.message : "lineament label does not answer. Run the same command again";
  byId("alarm").hidden = !trouble && isConnected;
  byId("alarm-text").textContent = isConflict
    ? `${subject} changed in another tab, so your edit is not saved.`
    : `Cannot save: ${cause}. This tab keeps your edits, and saves them as soon as it can.`;
  for (const id of ["take-theirs", "keep-mine"]) byId(id).hidden = !isConflict;
  byId("kept").textContent = unsaved.size ? (trouble ? "Not saved" : "Saving…") : "All edits kept";
  byId("kept").classList.toggle("failed", Boolean(trouble));
  try {
    const held = [...unsaved].map(([key, document]) => [key, document, revisions.get(key) ?? 0]);
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify(held));
  } catch {
    // The storage is full or forbidden. The edits are still in memory, and leaving the page asks first.
  }
}

async function settleConflict(keepsMine) {
  const { key } = trouble;
  if (keepsMine) revisions.set(key, (await get("status", { image: key.split("/")[1] })).revisions[key][0]);
  else unsaved.delete(key);
  trouble = null;
  await flush();
  if (!keepsMine) await listeners.yielded(key);
}

/** Begin with whatever this tab had not saved before it was reloaded. */
export async function startOutbox(callbacks) {
  Object.assign(listeners, callbacks);
  byId("keep-mine").addEventListener("click", () => settleConflict(true));
  byId("take-theirs").addEventListener("click", () => settleConflict(false));
  addEventListener("beforeunload", (event) => unsaved.size && event.preventDefault());
  for (const [key, document, base] of JSON.parse(sessionStorage.getItem(STORAGE_KEY) ?? "[]")) {
    unsaved.set(key, document);
    revisions.set(key, base);
  }
  await flush();
}
