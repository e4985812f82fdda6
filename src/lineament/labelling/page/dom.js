// Small helpers for the document. Text only ever becomes text nodes, so no name can be taken for markup.

const TOAST_MILLISECONDS = 4500;
let toastTimer;

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const bold = (text, className = "") => element("b", { className }, text);
export const key = (text) => element("kbd", {}, text);

/** Replace an element's children only if the text changes, so that screen readers do not repeat it. */
export function fill(id, ...children) {
  const text = children.map((child) => child.textContent ?? child).join("");
  if (byId(id).textContent !== text) byId(id).replaceChildren(...children);
}

export function toast(text) {
  Object.assign(byId("toast"), { textContent: text, hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => byId("toast").toggleAttribute("hidden", true), TOAST_MILLISECONDS);
}

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const figures = (number, digits = 2) => String(Number(number.toPrecision(digits)));

/** A canvas's context, cleared, that counts in CSS pixels and draws at the screen's own resolution. */
export function penFor(canvas) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) => Math.round(side * devicePixelRatio));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const pen = canvas.getContext("2d");
  pen.reset();
  pen.scale(devicePixelRatio, devicePixelRatio);
  return pen;
}
