// Pan and zoom, by pointer, wheel, pinch and keyboard.
import { signal } from "@preact/signals";
import type { Area, Layout, Point } from "./diagram.ts";

const [leastScale, mostScale] = [0.08, 2.5];
const readableScale = 0.6;
const margin = 32;
const leastDrag = 5;
const arrowKeys: Record<string, [number, number]> = {
  ArrowLeft: [60, 0],
  ArrowRight: [-60, 0],
  ArrowUp: [0, 60],
  ArrowDown: [0, -60],
  PageUp: [0, 400],
  PageDown: [0, -400],
};

/** The point of the diagram in the middle of the top edge, so that a resize keeps the graph centred. */
export interface View extends Point {
  scale: number;
}

interface Size {
  width: number;
  height: number;
}

function boundsOf({ x, y, scale }: View, { width, height }: Size): Area {
  return { left: x - width / 2 / scale, right: x + width / 2 / scale, top: y, bottom: y + height / scale };
}

/** The style sheet leaves gestures to the page where the graph scrolls with it. */
function takesGestures(element: Element): boolean {
  return getComputedStyle(element).touchAction === "none";
}

export class Camera {
  readonly view = signal<View>({ x: 0, y: 0, scale: 1 });
  readonly size = signal<Size>({ width: 0, height: 0 });
  /** How far the pointer has moved since it went down. */
  #travelled = 0;
  readonly #pointers = new Map<number, Point>();
  /** What was last asked for. It is met again at each resize, until the user moves the view. */
  #intent: ((size: Size) => View) | undefined;

  /** The part of the diagram that is on screen. */
  get bounds(): Area {
    return boundsOf(this.view.value, this.size.value);
  }

  /** A drag is no click. */
  get wasDragged(): boolean {
    return this.#travelled >= leastDrag;
  }

  /** Shows all of a small graph, and of a large one the part around `start`. */
  frame({ width, height }: Layout, start: Point): void {
    this.#aim((size) => {
      const fit = Math.min((size.width - 2 * margin) / width, (size.height - 2 * margin) / height);
      const scale = fit < readableScale ? 0.85 : Math.min(fit, 1);
      const y = fit < readableScale ? Math.max(start.y - size.height / 2 / scale, 0) : 0;
      return { x: width * scale < size.width ? 0 : start.x, y: y - margin / scale, scale };
    });
  }

  /** Brings all of an area into view, and moves no more than that takes. With `enlarges`, it is also made readable. */
  show(area: Area, enlarges: boolean): void {
    const framing = this.#intent;
    const from = this.size.peek().width > 0 ? this.view.peek() : undefined;
    this.#aim((size) => {
      const view = from ?? framing?.(size) ?? this.view.peek();
      const fit = Math.min(
        (size.width - margin) / (area.right - area.left),
        (size.height - 2 * margin) / (area.bottom - area.top),
      );
      const scale = Math.min(enlarges && view.scale < readableScale ? 0.85 : view.scale, fit);
      const seen = boundsOf({ ...view, scale }, size);
      const fitsAcross = scale === view.scale && area.left >= seen.left && area.right <= seen.right;
      const fitsDown = scale === view.scale && area.top >= seen.top && area.bottom + margin / scale <= seen.bottom;
      return {
        x: fitsAcross ? view.x : (area.left + area.right) / 2,
        y: fitsDown ? view.y : (area.top + area.bottom - size.height / scale) / 2,
        scale,
      };
    });
  }

  moveTo(view: View): void {
    this.#intent = undefined;
    this.view.value = view;
  }

  pan(dx: number, dy: number): void {
    const { x, y, scale } = this.view.value;
    this.moveTo({ x: x - dx / scale, y: y - dy / scale, scale });
  }

  /** Keeps the point `at`, in pixels from the top left corner, where it is. */
  zoom(factor: number, at = { x: this.size.value.width / 2, y: this.size.value.height / 2 }): void {
    const { x, y, scale: before } = this.view.value;
    const scale = Math.min(Math.max(before * factor, Math.min(before, leastScale)), mostScale);
    const shift = 1 / before - 1 / scale;
    this.moveTo({ x: x + (at.x - this.size.value.width / 2) * shift, y: y + at.y * shift, scale });
  }

  /** Listens on an element until the returned function is called. */
  attach(element: SVGSVGElement): () => void {
    const listening = new AbortController();
    const options = { signal: listening.signal, passive: false };
    const pointOf = ({ clientX, clientY }: MouseEvent) => {
      const { left, top } = element.getBoundingClientRect();
      return { x: clientX - left, y: clientY - top };
    };
    element.addEventListener(
      "pointerdown",
      (event) => this.#press(event, pointOf(event), takesGestures(element)),
      options,
    );
    element.addEventListener("wheel", (event) => takesGestures(element) && this.#wheel(event, pointOf(event)), options);
    element.addEventListener("keydown", (event) => this.#key(event), options);
    addEventListener("pointermove", (event) => this.#move(event.pointerId, () => pointOf(event)), options);
    addEventListener("pointerup", (event) => this.#pointers.delete(event.pointerId), options);
    addEventListener("pointercancel", (event) => this.#pointers.delete(event.pointerId), options);
    const measure = () => {
      const { width, height } = element.getBoundingClientRect();
      this.size.value = { width, height };
      if (this.#intent) this.#aim(this.#intent);
    };
    const observer = new ResizeObserver(measure);
    observer.observe(element);
    measure();
    return () => {
      listening.abort();
      observer.disconnect();
    };
  }

  /** A hidden graph has no size, so it waits until it is shown. */
  #aim(intent: (size: Size) => View): void {
    this.#intent = intent;
    const size = this.size.peek();
    if (size.width > 2 * margin && size.height > 2 * margin) this.view.value = intent(size);
  }

  #press({ button, pointerId }: PointerEvent, at: Point, mayDrag: boolean): void {
    this.#travelled = 0;
    if (button === 0 && mayDrag) this.#pointers.set(pointerId, at);
  }

  #move(pointer: number, locate: () => Point): void {
    const before = this.#pointers.get(pointer);
    if (!before) return;
    const now = locate();
    this.#pointers.set(pointer, now);
    const distance = (a: Point, b: Point) => Math.hypot(a.x - b.x, a.y - b.y);
    this.#travelled += distance(now, before);
    if (!this.wasDragged) return;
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
