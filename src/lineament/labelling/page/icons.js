// Line drawings on a grid of 24.

const PATHS = {
  close: "M6 6l12 12M18 6L6 18",
  ellipses: "M4.2 17.5a9.5 5.5-35 1 1 15.6-11 9.5 5.5-35 1 1-15.6 11M12 12h.01",
  find: "M4 10.5a6.5 6.5 0 1 0 13 0 6.5 6.5 0 1 0-13 0M15.5 15.5L21 21",
  flip: "M12 3v18M8.5 7L3 17h5.5zM15.5 7L21 17h-5.5z",
  grid: "M4 4h6v6H4zM14 4h6v6h-6zM4 14h6v6H4zM14 14h6v6h-6z",
  help: "M8.5 8.5a3.5 3.5 0 1 1 5.5 2.9c-1.2.8-2 1.4-2 3.1M12 19h.01",
  levels: "M3 12a9 9 0 1 0 18 0 9 9 0 1 0-18 0M12 3v18M12 8h8M12 12h9M12 16h8",
  minus: "M6 12h12",
  names: "M5 7V5h14v2M12 5v14M9 19h6",
  object: "M4 8V4h4M16 4h4v4M20 16v4h-4M8 20H4v-4M12 8.5v7M8.5 12h7",
  plus: "M6 12h12M12 6v12",
  redo: "M15 4l5 5-5 5M20 9H9.5a5.5 5.5 0 0 0 0 11H13",
  remove: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13M10 11v5M14 11v5",
  ruler: "M2 16L16 2l6 6L8 22zM6 12l2 2M9 9l3 3M12 6l2 2",
  save: "M12 4v11M7.5 10.5L12 15l4.5-4.5M4 16v4h16v-4",
  undo: "M9 4L4 9l5 5M4 9h10.5a5.5 5.5 0 0 1 0 11H11",
};
const SVG = "http://www.w3.org/2000/svg";

export function addIcons() {
  for (const button of document.querySelectorAll("[data-icon]")) {
    const icon = document.createElementNS(SVG, "svg");
    icon.setAttribute("viewBox", "0 0 24 24");
    icon.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", PATHS[button.dataset.icon]);
    button.prepend(icon);
  }
}
