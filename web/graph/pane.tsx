// One side's graph, with its toolbar.
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Graph } from "tensorferry";
import { formatCount } from "../../wasm/shared/format.ts";
import { options, titleOf } from "../state/model.ts";
import {
  counterparts,
  focus,
  inspectionOf,
  nodeAt,
  openGraph,
  type Place,
  type Side,
  select,
  selection,
} from "../state/selection.ts";
import { verdict } from "../state/verdicts.ts";
import { Camera } from "./camera.ts";
import { type Box, diagramOf, type Point } from "./diagram.ts";
import { Drawing, type Drawn } from "./drawing.tsx";
import { layOut } from "./layout.ts";
import { Search } from "./search.tsx";

/** Lays a graph out. A graph that differs only in shapes keeps its layout, and so the user's place in it. */
function useDrawn(graph: Graph): Drawn | Error | undefined {
  const diagram = useMemo(() => diagramOf(graph), [graph]);
  const outline = useMemo(() => JSON.stringify(diagram), [diagram]);
  const [done, setDone] = useState<{ outline: string; layout: Drawn["layout"] | Error }>();
  useEffect(() => {
    const controller = new AbortController();
    const finish = (layout: Drawn["layout"] | Error) => controller.signal.aborted || setDone({ outline, layout });
    layOut(JSON.parse(outline), controller.signal).then(finish, finish);
    return () => controller.abort();
  }, [outline]);
  if (done?.outline !== outline) return undefined;
  return done.layout instanceof Error ? done.layout : { graph, diagram, layout: done.layout };
}

function pointOf({ diagram, layout }: Drawn, { kind, index }: Place): Point | undefined {
  const box = diagram.boxes.findIndex((other) => other.kind === kind && other.index === index);
  return layout.centres[box] ?? layout.routes[diagram.arrows.findIndex(({ value }) => value === index)]?.[0];
}

function marker(side: Side, graph: Graph): (kind: Box["kind"], index: number) => string {
  const isHere = (place: Place) => place.side === side && place.graph === openGraph[side].value;
  const selected = selection.value && isHere(selection.value) ? selection.value : undefined;
  const related = new Set(counterparts.value.filter(isHere).map(({ index }) => index));
  const problems = side === "source" ? (verdict.value?.value?.problems ?? []) : [];
  const refused = new Set(problems.flatMap(({ nodes }) => nodes));
  const { inputs = [], outputs = [], bypass = [] } = side === "source" ? options.value : {};
  return (kind, index) => {
    const marks = {
      selected: selected?.kind === kind && selected.index === index,
      related: kind === "node" && related.has(index),
      cut:
        kind === "node"
          ? bypass.includes(graph.nodes[index]?.name ?? "")
          : [...inputs, ...outputs].includes(graph.values[index]?.name ?? ""),
      refused: kind === "node" && refused.has(graph.nodes[index]?.name ?? ""),
    };
    return Object.entries(marks)
      .flatMap(([name, applies]) => (applies ? name : []))
      .join(" ");
  };
}

function Canvas({ side, graph, label }: { side: Side; graph: Graph; label: string }) {
  const camera = useMemo(() => new Camera(), []);
  const element = useRef<SVGSVGElement>(null);
  const outcome = useDrawn(graph);
  const drawn = outcome instanceof Error ? undefined : outcome;
  const [layout, wanted] = [drawn?.layout, focus[side].value];
  useLayoutEffect(() => (element.current ? camera.attach(element.current) : undefined), [camera]);
  useLayoutEffect(() => layout && camera.frame(layout), [layout, camera]);
  const point = drawn && wanted?.graph === openGraph[side].value ? pointOf(drawn, wanted) : undefined;
  useLayoutEffect(() => point && wanted && camera.show(point), [point, wanted, camera]);

  const placeOf = (event: Event): Place | undefined => {
    const { kind, index } = (event.target as Element).closest<SVGElement>("[data-kind]")?.dataset ?? {};
    return kind ? { side, graph: openGraph[side].value, kind: kind as Place["kind"], index: Number(index) } : undefined;
  };
  const openBody = (place: Place | undefined) => {
    openGraph[side].value = (place && nodeAt(place)?.subgraphs[0]) ?? openGraph[side].value;
  };
  const onKeyDown = ({ key }: KeyboardEvent) => {
    if (key === "Escape") select(undefined);
    if (key === "Enter" && graph.nodes.length > 0)
      select({ side, graph: openGraph[side].value, kind: "node", index: 0 });
  };

  return (
    <div class="canvas">
      <svg
        ref={element}
        role="application"
        tabindex={0}
        aria-label={`${label}. Arrow keys pan, plus and minus zoom, Enter shows the first node's details.`}
        onClick={(event) => camera.travelled < 5 && select(placeOf(event))}
        onDblClick={(event) => openBody(placeOf(event))}
        onKeyDown={onKeyDown}
      >
        <marker id="arrowhead" viewBox="0 0 8 8" refX="7" refY="4" markerWidth="5" markerHeight="5" orient="auto">
          <path d="M0 0 8 4 0 8z" />
        </marker>
        {drawn && <Drawing {...drawn} camera={camera} marksOf={marker(side, graph)} />}
      </svg>
      {!drawn && <p class="placeholder">{outcome ? "This graph cannot be drawn." : "Laying out the graph…"}</p>}
      <div class="zoom">
        <button type="button" aria-label="Zoom in" onClick={() => camera.zoom(1.25)}>
          +
        </button>
        <button type="button" aria-label="Zoom out" onClick={() => camera.zoom(0.8)}>
          −
        </button>
        <button type="button" onClick={() => layout && camera.frame(layout)}>
          Reset
        </button>
      </div>
    </div>
  );
}

export function GraphPane({ side }: { side: Side }) {
  const inspection = inspectionOf(side);
  const graph = inspection?.graphs[openGraph[side].value];
  if (!inspection || !graph) return null;
  const heading = side === "source" ? "Source" : "Result";
  const parent = inspection.graphs.findIndex(({ nodes }) =>
    nodes.some(({ subgraphs }) => subgraphs.includes(openGraph[side].value)),
  );
  const leave = () => {
    openGraph[side].value = Math.max(parent, 0);
  };
  return (
    <section class="pane" aria-label={`${heading} graph`}>
      <header>
        <h2>{heading}</h2>
        {openGraph[side].value > 0 && (
          <button type="button" onClick={leave}>
            ← Leave {graph.name || "this body"}
          </button>
        )}
        <span class="muted">
          {titleOf(inspection.format)}, {formatCount(graph.nodes.length, "node")}
        </span>
        <Search side={side} />
      </header>
      <Canvas side={side} graph={graph} label={`${heading} graph`} />
    </section>
  );
}
