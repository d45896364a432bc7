// A canvas that shows a picture, with zoom and pan. Points are [x, y]: "px" in the picture, "screen" on the canvas.

const MAX_SCREEN_PER_PX = 32;
const CLICK_SLOP = 3;

export class Viewport {
  /** Draws over the picture, in screen points. */
  paint = (context) => {};
  /** May return a function that follows the drag; otherwise a drag pans. */
  onPress = (px) => null;
  onRelease = () => {};
  onClick = (px) => {};
  /** With null when the pointer has left. */
  onHover = (px) => {};

  image = null;
  size = [1, 1];
  centre = [0.5, 0.5];
  #magnification = 1;
  #screenSize = [0, 0];
  #drawing = false;

  constructor(canvas) {
    this.canvas = canvas;
    new ResizeObserver(() => {
      this.#screenSize = [canvas.clientWidth, canvas.clientHeight];
      this.redraw();
    }).observe(canvas);
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.zoom(event.deltaY < 0 ? 1.25 : 0.8, this.#px(event));
    }, { passive: false });
    canvas.addEventListener("pointerdown", (event) => this.#press(event));
    canvas.addEventListener("pointermove", (event) => this.onHover(this.#px(event)));
    canvas.addEventListener("pointerleave", () => this.onHover(null));
  }

  get screenPerPx() {
    return this.#magnification * Math.min(...this.size.map((side, axis) => this.#screenSize[axis] / side));
  }

  toScreen(px) {
    const scale = this.screenPerPx;
    return px.map((value, axis) => (value - this.centre[axis]) * scale + this.#screenSize[axis] / 2);
  }

  shows(px) {
    return this.toScreen(px).every((value, axis) => value >= 0 && value <= this.#screenSize[axis]);
  }

  show(image, size) {
    const resized = String(size) !== String(this.size);
    this.image?.close();
    [this.image, this.size] = [image, size];
    if (resized) this.fit();
    this.redraw();
  }

  fit() {
    this.#magnification = 1;
    this.centreOn(this.size.map((side) => side / 2));
  }

  zoom(factor, fixedPx = this.centre) {
    const before = this.#magnification;
    this.#magnification = Math.max(1, before * Math.min(factor, MAX_SCREEN_PER_PX / this.screenPerPx));
    this.centreOn(fixedPx.map((value, axis) => value + (this.centre[axis] - value) * before / this.#magnification));
  }

  /** As nearly as it can without leaving the picture. */
  centreOn(px) {
    this.centre = px.map((value, axis) => {
      const half = this.size[axis] / this.#magnification / 2;
      return Math.min(Math.max(value, half), this.size[axis] - half);
    });
    this.redraw();
  }

  redraw() {
    if (this.#drawing) return;
    this.#drawing = true;
    requestAnimationFrame(() => {
      this.#drawing = false;
      this.#draw();
    });
  }

  #draw() {
    const { canvas } = this;
    const [width, height] = this.#screenSize.map((side) => Math.round(side * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const context = canvas.getContext("2d");
    context.reset();
    if (!this.image || !width || !height) return;
    context.scale(devicePixelRatio, devicePixelRatio);
    context.imageSmoothingEnabled = this.screenPerPx < 4;
    context.drawImage(this.image, ...this.toScreen([0, 0]), ...this.size.map((side) => side * this.screenPerPx));
    this.paint(context);
  }

  #px(event) {
    return [event.offsetX, event.offsetY].map(
      (value, axis) => (value - this.#screenSize[axis] / 2) / this.screenPerPx + this.centre[axis],
    );
  }

  #press(press) {
    if (!this.image || press.button > 1) return;
    const { canvas } = this;
    const start = this.#px(press);
    const pan = (px) => this.centreOn(this.centre.map((value, axis) => value + start[axis] - px[axis]));
    const follow = (press.button === 0 && this.onPress(start)) || pan;
    let dragged = false;
    canvas.setPointerCapture(press.pointerId);
    canvas.onpointermove = (event) => {
      dragged ||= Math.hypot(event.clientX - press.clientX, event.clientY - press.clientY) > CLICK_SLOP;
      if (dragged) follow(this.#px(event));
      this.redraw();
    };
    canvas.onpointerup = canvas.onpointercancel = () => {
      canvas.onpointermove = canvas.onpointerup = canvas.onpointercancel = null;
      if (dragged) this.onRelease();
      else this.onClick(start);
      this.redraw();
    };
  }
}
