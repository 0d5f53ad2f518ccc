// Pan and zoom, by pointer, wheel, pinch and keyboard.
import { signal } from "@preact/signals";
import type { Layout, Point } from "./diagram.ts";

const [leastScale, mostScale] = [0.08, 2.5];
const margin = 32;
const arrowKeys: Record<string, [number, number]> = {
  ArrowLeft: [60, 0],
  ArrowRight: [-60, 0],
  ArrowUp: [0, 60],
  ArrowDown: [0, -60],
  PageUp: [0, 400],
  PageDown: [0, -400],
};

export class Camera {
  /** The point of the diagram in the middle of the top edge, so that a resize keeps the graph centred. */
  readonly view = signal({ x: 0, y: 0, scale: 1 });
  readonly size = signal({ width: 0, height: 0 });
  /** How far the pointer has moved since it went down: a drag is no click. */
  travelled = 0;
  readonly #pointers = new Map<number, Point>();

  /** The part of the diagram that is on screen. */
  get bounds() {
    const [{ x, y, scale }, { width, height }] = [this.view.value, this.size.value];
    return { left: x - width / 2 / scale, right: x + width / 2 / scale, top: y, bottom: y + height / scale };
  }

  /** Shows all of a small graph, and the start of a large one. */
  frame({ width, height, centres }: Layout): void {
    const size = this.size.peek();
    const fit = Math.min((size.width - 2 * margin) / width, (size.height - 2 * margin) / height);
    const scale = fit < 0.6 ? 0.85 : Math.min(fit, 1);
    const first = centres.reduce((top, centre) => (centre.y < top.y ? centre : top), centres[0] ?? { x: 0, y: 0 });
    this.view.value = { x: width * scale < size.width ? 0 : first.x, y: -margin / scale, scale };
  }

  /** Centres a point, unless it can already be seen. */
  show({ x, y }: Point): void {
    const { left, right, top, bottom } = this.bounds;
    const isInside = x > left + 2 * margin && x < right - 2 * margin && y > top + margin && y < bottom - margin;
    if (isInside && this.view.peek().scale >= 0.6) return;
    const scale = Math.max(this.view.peek().scale, 0.7);
    this.view.value = { x, y: y - this.size.peek().height / 2 / scale, scale };
  }

  pan(dx: number, dy: number): void {
    const { x, y, scale } = this.view.value;
    this.view.value = { x: x - dx / scale, y: y - dy / scale, scale };
  }

  /** Keeps the point `at`, in pixels from the top left corner, where it is. */
  zoom(factor: number, at = { x: this.size.value.width / 2, y: this.size.value.height / 2 }): void {
    const { x, y, scale: before } = this.view.value;
    const scale = Math.min(Math.max(before * factor, leastScale), mostScale);
    const shift = 1 / before - 1 / scale;
    this.view.value = { x: x + (at.x - this.size.value.width / 2) * shift, y: y + at.y * shift, scale };
  }

  /** Listens on an element until the returned function is called. */
  attach(element: SVGSVGElement): () => void {
    const listening = new AbortController();
    const options = { signal: listening.signal, passive: false };
    const pointOf = ({ clientX, clientY }: MouseEvent) => {
      const { left, top } = element.getBoundingClientRect();
      return { x: clientX - left, y: clientY - top };
    };
    element.addEventListener("pointerdown", (event) => this.#press(event, pointOf(event)), options);
    element.addEventListener("wheel", (event) => this.#wheel(event, pointOf(event)), options);
    element.addEventListener("keydown", (event) => this.#key(event), options);
    addEventListener("pointermove", (event) => this.#move(event.pointerId, () => pointOf(event)), options);
    addEventListener("pointerup", (event) => this.#pointers.delete(event.pointerId), options);
    addEventListener("pointercancel", (event) => this.#pointers.delete(event.pointerId), options);
    const measure = () => {
      this.size.value = { width: element.clientWidth, height: element.clientHeight };
    };
    const observer = new ResizeObserver(measure);
    observer.observe(element);
    measure();
    return () => {
      listening.abort();
      observer.disconnect();
    };
  }

  #press({ button, pointerId }: PointerEvent, at: Point): void {
    this.travelled = 0;
    if (button === 0) this.#pointers.set(pointerId, at);
  }

  #move(pointer: number, locate: () => Point): void {
    const before = this.#pointers.get(pointer);
    if (!before) return;
    const now = locate();
    this.#pointers.set(pointer, now);
    const distance = (a: Point, b: Point) => Math.hypot(a.x - b.x, a.y - b.y);
    this.travelled += distance(now, before);
    const other = [...this.#pointers.values()].find((point) => point !== now);
    if (other) this.zoom(distance(now, other) / Math.max(distance(before, other), 1), other);
    else this.pan(now.x - before.x, now.y - before.y);
  }

  /** A trackpad's pinch arrives as a wheel with Ctrl held. */
  #wheel(event: WheelEvent, at: Point): void {
    event.preventDefault();
    if (event.ctrlKey || event.metaKey) this.zoom(Math.exp(-Math.max(Math.min(event.deltaY, 30), -30) / 100), at);
    else this.pan(-event.deltaX, -event.deltaY);
  }

  #key(event: KeyboardEvent): void {
    const step = arrowKeys[event.key];
    if (event.ctrlKey || event.metaKey || !(step || "+=-".includes(event.key))) return;
    event.preventDefault();
    if (step) this.pan(...step);
    else this.zoom(event.key === "-" ? 0.8 : 1.25);
  }
}
