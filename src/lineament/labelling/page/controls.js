// Keys and buttons, wired to the table of commands.

import { COMMANDS, GROUPS } from "./commands.js";
import { byId, element, key } from "./dom.js";
import { isBusy } from "./navigation.js";
import { objects, onChange, pointIds, state, update } from "./state.js";

const POINTER_HELP = [
  ["Move a point; the others follow", "Drag"],
  ["Move it finely", "Shift", "Drag"],
  ["Put the selected point here", "Shift", "Click"],
  ["Zoom", "Scroll"],
  ["Pan", "Drag the image"],
];
const SYMBOLS = { ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓", Escape: "Esc" };
const IS_MAC = /Mac/.test(navigator.platform);

const buttons = [...document.querySelectorAll("[data-command]")];
const keyName = (name) => SYMBOLS[name] ?? (IS_MAC ? name.replace("Ctrl", "⌘") : name);
const canRun = (command) => !command.can || Boolean(command.can());

function run(command, event) {
  if (state.sheet && !isBusy() && canRun(command)) command.run(event);
}

function commandFor(event) {
  // On a keyboard of another alphabet, a letter is known by its place.
  const typed = /^\p{L}$/u.test(event.key) && event.key > "z" ? event.code.replace("Key", "") : event.key;
  const name = typed === " " ? "Space" : typed.length === 1 ? typed.toUpperCase() : typed;
  const control = event.ctrlKey || event.metaKey ? "Ctrl+" : "";
  const having = (keys) => Object.values(COMMANDS).find((command) => command.keys.includes(keys));
  // Shift may only be what it takes to type the sign on this keyboard.
  return (event.shiftKey && having(`${control}Shift+${name}`)) || having(control + name);
}

function onKey(event) {
  const { target } = event;
  const dialog = document.querySelector("dialog[open]");
  if (event.isComposing || event.altKey) return;
  if (target.matches("input:not([type=range]), select")) {
    if (!dialog && ["Enter", "Escape"].includes(event.key)) target.blur();
    return;
  }
  const command = commandFor(event);
  if (dialog) return command === COMMANDS[dialog.id] && dialog.id !== "ruler" && dialog.close();
  const isForControl = target.matches("button")
    ? ["Enter", " "].includes(event.key)
    : target.matches("input") && event.key.startsWith("Arrow");
  if (!command || isForControl) return;
  event.preventDefault();
  if (!event.repeat || command.repeats) run(command, event);
}

function paint() {
  for (const button of buttons) {
    const command = COMMANDS[button.dataset.command];
    button.disabled = !canRun(command);
    if (command.isOn) button.ariaPressed = String(Boolean(command.isOn()));
  }
  const isEmpty = !objects().length && pointIds().length > 0;
  document.querySelector("[data-command=empty]").hidden = !isEmpty;
  document.querySelector("[data-command=accept]").hidden = isEmpty;
  byId("levels").hidden = !state.show.levels;
}

function listKeys() {
  const line = ([text, ...keys]) => element("p", {}, element("span", {}, text), ...keys.map(keyName).map(key));
  const groups = Object.entries(GROUPS).map(([title, group]) => [
    title,
    Object.values(group).map(({ text, keys }) => [text, ...keys]),
  ]);
  for (const [title, lines] of [["Mouse", POINTER_HELP], ...groups]) {
    byId("keys").append(element("section", {}, element("h3", {}, title), ...lines.map(line)));
  }
}

export function startControls() {
  for (const button of buttons) {
    const command = COMMANDS[button.dataset.command];
    button.title = `${command.text} (${keyName(command.keys[0])})`;
    if (!button.textContent) button.ariaLabel = command.text;
    if ("key" in button.dataset) button.append(key(keyName(command.keys[0])));
    button.addEventListener("click", (event) => {
      if (event.detail) button.blur(); // after a click with the mouse, Enter must still accept
      run(command, event);
    });
  }
  for (const button of document.querySelectorAll("[data-close]")) {
    button.addEventListener("click", () => button.closest("dialog").close());
  }
  const showMarks = () => update({ show: { ...state.show, marks: true } });
  addEventListener("keydown", onKey);
  addEventListener("keyup", (event) => event.key === " " && showMarks());
  addEventListener("blur", showMarks);
  listKeys();
  onChange(paint);
}
