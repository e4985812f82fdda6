// Which part of an image a canvas shows. Places in the image have pixel centres on whole numbers.

const MOST_ZOOM = 48;

export class View {
  constructor(canvas) {
    this.canvas = canvas;
    this.centre = [0, 0];
    this.zoom = 1;
  }

  get size() {
    return [this.canvas.clientWidth, this.canvas.clientHeight];
  }

  /** Take the canvas's size once for a whole drawing, as asking for it is slow. */
  measure() {
    this.middle = this.size.map((side) => side / 2);
    return this;
  }

  toScreen(place) {
    return place.map((value, axis) => (value - this.centre[axis]) * this.zoom + this.middle[axis]);
  }

  toImage(spot) {
    return spot.map((value, axis) => (value - this.middle[axis]) / this.zoom + this.centre[axis]);
  }

  spotOf(event) {
    const { left, top } = this.measure().canvas.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  /** The zoom at which a box fills this share of the canvas. */
  zoomFor([x0, y0, x1, y1], share = 1) {
    const [width, height] = this.size;
    return Math.min(share * Math.min(width / (x1 - x0), height / (y1 - y0)), MOST_ZOOM);
  }

  frame(box, zoom) {
    this.centre = [(box[0] + box[2]) / 2, (box[1] + box[3]) / 2];
    this.zoom = zoom;
  }

  /** Zoom, and keep the place under a spot of the canvas where it is. */
  zoomAt(spot, factor, least) {
    const place = this.measure().toImage(spot);
    this.zoom = Math.min(Math.max(this.zoom * factor, least), MOST_ZOOM);
    this.hold(place, spot);
  }

  /** Pan until a place of the image is under a spot of the canvas. */
  hold(place, spot) {
    this.centre = place.map((value, axis) => value - (spot[axis] - this.middle[axis]) / this.zoom);
  }
}
