// One graph under a camera. Each graph that was opened keeps its own, so that the user returns to the same place.
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Graph } from "tensorferry";
import { options } from "../state/model.ts";
import {
  counterparts,
  focus,
  holdsRefused,
  isExpanded,
  isRefused,
  nodeAt,
  openBody,
  type Place,
  reveal,
  type Side,
  select,
  selection,
} from "../state/selection.ts";
import { Camera } from "./camera.ts";
import { type Box, diagramOf, type Layout } from "./diagram.ts";
import { Drawing } from "./drawing.tsx";
import { layOut } from "./layout.ts";
import { areaOf, type Drawn, shiftNear, standInsFor, startOf } from "./places.ts";

interface Props {
  side: Side;
  /** The graph's index in its inspection. */
  number: number;
  graph: Graph;
  label: string;
  isOpen: boolean;
}

/** Lays a graph out. One that differs only in shapes keeps its layout; until another is ready, the last one stays. */
function useDrawn(graph: Graph): Drawn | Error | undefined {
  const diagram = useMemo(() => diagramOf(graph), [graph]);
  const outline = useMemo(() => JSON.stringify(diagram), [diagram]);
  const [done, setDone] = useState<{ outline: string; layout: Layout | Error }>();
  const latest = useRef<Drawn | Error | undefined>(undefined);
  useEffect(() => {
    const controller = new AbortController();
    const finish = (layout: Layout | Error) => controller.signal.aborted || setDone({ outline, layout });
    layOut(JSON.parse(outline), controller.signal).then(finish, finish);
    return () => controller.abort();
  }, [outline]);
  if (done?.outline === outline)
    latest.current = done.layout instanceof Error ? done.layout : { graph, diagram, layout: done.layout };
  return latest.current;
}

/** Frames a graph's first layout. After a later one, such as that of a cut, what was on screen stays there. */
function useFraming(camera: Camera, drawn: Drawn | undefined): void {
  const previous = useRef<Drawn | undefined>(undefined);
  useLayoutEffect(() => {
    const before = previous.current;
    previous.current = drawn;
    if (!drawn || drawn.layout === before?.layout) return;
    const { left, right, top, bottom } = camera.bounds;
    const shift = before && right > left && shiftNear({ x: (left + right) / 2, y: (top + bottom) / 2 }, before, drawn);
    const { x, y, scale } = camera.view.value;
    if (shift) camera.moveTo({ x: x + shift.x, y: y + shift.y, scale });
    else camera.frame(drawn.layout, startOf(drawn));
  });
}

function marker({ side, number }: Props, drawn: Drawn): (kind: Box["kind"], index: number) => string {
  const isHere = (place: Place) => place.side === side && place.graph === number;
  const selected = selection.value && isHere(selection.value) ? selection.value : undefined;
  const related = new Set([
    ...counterparts.value.filter(isHere).map(({ index }) => index),
    ...(selected ? standInsFor(drawn, selected) : []),
  ]);
  const { inputs = [], outputs = [], bypass = [] } = side === "source" && number === 0 ? options.value : {};
  return (kind, index) => {
    const node = kind === "node" ? drawn.graph.nodes[index] : undefined;
    const marks = {
      selected: selected?.kind === kind && selected.index === index,
      related: node && related.has(index),
      bypassed: node && bypass.includes(node.name),
      cut: !node && [...inputs, ...outputs].includes(drawn.graph.values[index]?.name ?? ""),
      refused: node && side === "source" && (isRefused(node) || holdsRefused(node)),
    };
    return Object.entries(marks)
      .flatMap(([name, applies]) => (applies ? name : []))
      .join(" ");
  };
}

/** Browsers do not count taps, and some count anew when another element has come under the pointer. */
function isSecondOf(first: MouseEvent, { detail, timeStamp, x, y }: MouseEvent): boolean {
  const [mostDelay, mostDistance] = [500, 12];
  return (
    detail === 2 || (timeStamp - first.timeStamp < mostDelay && Math.hypot(x - first.x, y - first.y) < mostDistance)
  );
}

/** The first click of two opens the details and so moves the graph. The second counts wherever it then lands. */
function awaitSecondClick(first: MouseEvent, place: Place): void {
  const [body] = nodeAt(place)?.subgraphs ?? [];
  const onClick = (event: MouseEvent) => {
    if (!isSecondOf(first, event)) return;
    event.preventDefault();
    event.stopPropagation();
    getSelection()?.removeAllRanges();
    if (body !== undefined) openBody(place, body);
  };
  addEventListener("click", onClick, { capture: true, once: true });
}

export function Canvas(props: Props) {
  const { side, number, graph, label, isOpen } = props;
  const camera = useMemo(() => new Camera(), []);
  const element = useRef<SVGSVGElement>(null);
  const outcome = useDrawn(graph);
  const drawn = outcome instanceof Error ? undefined : outcome;
  const [wanted, isDrawn] = [focus[side].value, drawn !== undefined];
  useLayoutEffect(() => (element.current ? camera.attach(element.current) : undefined), [camera]);
  useFraming(camera, drawn);
  // A later layout must not move the view, so `drawn` is no dependency.
  useLayoutEffect(() => {
    const area = drawn && wanted?.places[0]?.graph === number && areaOf(drawn, wanted.places);
    if (area) camera.show(area, wanted.isNew);
  }, [wanted, isDrawn]);

  const onClick = (event: MouseEvent) => {
    if (camera.wasDragged || drawn?.graph !== graph) return;
    const { kind, index } = (event.target as Element).closest<SVGElement>("[data-kind]")?.dataset ?? {};
    const place = kind ? { side, graph: number, kind: kind as Place["kind"], index: Number(index) } : undefined;
    isExpanded.value = true;
    select(place);
    if (place) awaitSecondClick(event, place);
  };
  const onKeyDown = ({ key }: KeyboardEvent) => {
    if (key === "Enter" && graph.nodes.length > 0) reveal({ side, graph: number, kind: "node", index: 0 });
  };

  return (
    <div class="canvas" inert={!isOpen}>
      <svg
        ref={element}
        role="application"
        tabindex={0}
        aria-label={`${label}. Arrow keys pan, plus and minus zoom, Enter shows the first node's details.`}
        onClick={onClick}
        onKeyDown={onKeyDown}
      >
        {drawn && isOpen && <Drawing {...drawn} camera={camera} marksOf={marker(props, drawn)} />}
      </svg>
      {!drawn && <p class="placeholder">{outcome ? "This graph cannot be drawn." : "Laying out the graph…"}</p>}
      <div class="zoom">
        <button type="button" aria-label="Zoom in" onClick={() => camera.zoom(1.25)}>
          +
        </button>
        <button type="button" aria-label="Zoom out" onClick={() => camera.zoom(0.8)}>
          −
        </button>
        <button type="button" onClick={() => drawn && camera.frame(drawn.layout, startOf(drawn))}>
          Reset
        </button>
      </div>
    </div>
  );
}
