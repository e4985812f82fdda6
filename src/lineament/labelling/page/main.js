// Starts the page.

import { startControls } from "./controls.js";
import { fill, toast } from "./dom.js";
import { startFinishing } from "./finishing.js";
import { startGrid } from "./grid.js";
import { startGuidance } from "./guidance.js";
import { addIcons } from "./icons.js";
import { keepUp, loadDocuments, pollSoon, refresh, show } from "./navigation.js";
import { startOutbox } from "./outbox.js";
import { startPointer } from "./pointer.js";
import { startPoints } from "./points.js";
import { get, RequestError } from "./requests.js";
import { startStage } from "./stage.js";
import { state } from "./state.js";

addEventListener("unhandledrejection", (event) => {
  if (event.reason.status !== 0) toast(event.reason.message); // a lost connection has its own alarm
  if (event.reason instanceof RequestError) event.preventDefault();
});
addIcons();
await startOutbox({ saved: pollSoon, yielded: () => loadDocuments().then(refresh) });
const [job, status] = await Promise.all([get("start"), get("status"), loadDocuments()]);
Object.assign(state, { job: { ...job, names: new Map(job.images) }, status });
document.title = `${job.title} · Lineament`;
fill("title", job.title);
for (const start of [startStage, startPointer, startGuidance, startPoints, startGrid, startFinishing, startControls]) {
  start();
}
await show(job.image);
keepUp();
