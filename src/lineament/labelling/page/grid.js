// Every image with its state. Cards are added as they scroll into sight, since there may be thousands.

import { byId, element } from "./dom.js";
import { show } from "./navigation.js";
import { flush } from "./outbox.js";
import { address, get } from "./requests.js";
import { STATE_NAMES, state } from "./state.js";

const CARDS_AT_A_TIME = 60;
const FILTERS = {
  All: () => true,
  "To check": (row) => !["checked", "skipped"].includes(row.kind),
  Checked: (row) => row.kind === "checked",
  Skipped: (row) => row.kind === "skipped",
};

let [rows, waiting, filter, openings] = [[], [], "All", 0];
const lastCard = new IntersectionObserver((entries) => entries.some((entry) => entry.isIntersecting) && addCards());

function cardFor({ image, kind, name }) {
  const card = element(
    "button",
    { type: "button", title: name, ariaCurrent: String(image === state.sheet.id) },
    element("img", { loading: "lazy", alt: "", src: address("thumbnail", { image, opening: openings }) }),
    element("span", {}, name),
    element("span", { className: `chip ${kind}` }, STATE_NAMES[kind]),
  );
  card.addEventListener("click", () => {
    byId("grid").close();
    show(image);
  });
  return card;
}

function addCards() {
  lastCard.disconnect();
  byId("cards").append(...waiting.splice(0, CARDS_AT_A_TIME).map(cardFor));
  if (waiting.length) lastCard.observe(byId("cards").lastChild);
}

function list() {
  const text = byId("search").value.toLowerCase();
  waiting = rows.filter((row) => FILTERS[filter](row) && row.name.toLowerCase().includes(text));
  const badness = (row) => (FILTERS["To check"](row) ? (row.worst ?? 0) : -1);
  if (byId("order").value === "worst") waiting.sort((a, b) => badness(b) - badness(a));
  for (const button of byId("filters").children) {
    button.textContent = `${button.value} ${rows.filter(FILTERS[button.value]).length.toLocaleString("en")}`;
    button.ariaPressed = String(button.value === filter);
  }
  byId("cards").replaceChildren();
  addCards();
}

export async function openGrid() {
  await flush();
  rows = (await get("overview")).map(([image, kind, worst]) => ({
    image,
    kind,
    worst,
    name: state.job.names.get(image),
  }));
  openings++;
  list();
  byId("grid").showModal();
}

export function startGrid() {
  for (const value of Object.keys(FILTERS)) {
    byId("filters")
      .appendChild(element("button", { type: "button", value }))
      .addEventListener("click", () => {
        filter = value;
        list();
      });
  }
  for (const id of ["search", "order"]) byId(id).addEventListener("input", list);
  // Thumbnails that are still on their way would hold up the next image.
  byId("grid").addEventListener("close", () => byId("grid").open || byId("cards").replaceChildren());
}
