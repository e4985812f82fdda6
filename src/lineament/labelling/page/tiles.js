// An image's pixels: one coarse tile at once, and finer ones where the zoom calls for them.

import { address } from "./requests.js";
import { changed, state } from "./state.js";

/** Of up to 16 MB each when decoded. */
const KEPT_TILES = 24;
/** From this zoom on, pixels are drawn as squares, so that one can be picked. */
const SHARP_ZOOM = 12;

/** By place, the last used last. A tile shows what it has while it loads other levels. */
const tiles = new Map();

const topLevel = (size) => Math.max(Math.ceil(Math.log2(Math.max(...size) / state.job.tile)), 0);

function tileAt(image, level, column, row) {
  const place = [image, level, column, row].join();
  const tile = tiles.get(place) ?? {};
  tiles.delete(place);
  tiles.set(place, tile);
  if (tiles.size > KEPT_TILES) tiles.delete(tiles.keys().next().value);
  const wanted = address("tile", { image, level, column, row, ...state.levels });
  if (tile.address !== wanted && !tile.loading) {
    const picture = Object.assign(new Image(), { src: wanted });
    tile.address = wanted;
    tile.loading = picture
      .decode()
      .then(() => Object.assign(tile, { picture }))
      .catch(() => Object.assign(tile, { hasFailed: true }))
      .finally(() => {
        tile.loading = null;
        changed();
      });
  }
  return tile;
}

/** Resolves to whether the image can be shown. */
export async function preload(image, size) {
  const tile = tileAt(image, topLevel(size), 0, 0);
  await tile.loading;
  return Boolean(tile.picture);
}

export function retryTiles() {
  for (const [place, tile] of tiles) if (tile.hasFailed) tiles.delete(place);
}

export function drawPicture(pen, view, image, size) {
  const top = topLevel(size);
  const fine = Math.min(Math.max(Math.floor(-Math.log2(view.zoom * devicePixelRatio)), 0), top);
  const [first, last] = [view.toImage([0, 0]), view.toImage(view.size)];
  pen.imageSmoothingEnabled = view.zoom < SHARP_ZOOM;
  pen.imageSmoothingQuality = "high";
  for (const level of new Set([top, fine])) {
    const [factor, side] = [2 ** level, state.job.tile * 2 ** level];
    const [columns, rows] = size.map((length, axis) =>
      Array.from({ length: Math.ceil(length / side) }, (_, index) => index).filter(
        (index) => index * side <= last[axis] + 1 && (index + 1) * side >= first[axis],
      ),
    );
    for (const [column, row] of columns.flatMap((column) => rows.map((row) => [column, row]))) {
      const { picture } = tileAt(image, level, column, row);
      const corner = view.toScreen([column * side - 0.5, row * side - 0.5]);
      const zoom = factor * view.zoom;
      if (picture) pen.drawImage(picture, ...corner, picture.width * zoom, picture.height * zoom);
    }
  }
}
