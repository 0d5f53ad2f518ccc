// Where nodes and tensors lie in a drawing.
import type { Graph } from "tensorferry";
import type { Place } from "../state/selection.ts";
import { type Area, type Box, boxHeight, type Diagram, type Layout, type Point } from "./diagram.ts";

export interface Drawn {
  graph: Graph;
  diagram: Diagram;
  layout: Layout;
}

type Item = Pick<Place, "kind" | "index">;

function positionOf({ diagram }: Drawn, { kind, index }: Item): number {
  return diagram.boxes.findIndex((box) => box.kind === kind && box.index === index);
}

/** A constant is not drawn, so the nodes that read it stand in for it. */
export function standInsFor(drawn: Drawn, item: Item): number[] {
  const { graph, diagram } = drawn;
  const value = item.kind === "value" ? item.index : graph.nodes[item.index]?.outputs[0];
  const isArrow = item.kind === "value" && diagram.arrows.some((arrow) => arrow.value === value);
  return positionOf(drawn, item) >= 0 || isArrow ? [] : (graph.values[value ?? -1]?.users ?? []);
}

function positionsOf(drawn: Drawn, item: Item): number[] {
  const own = positionOf(drawn, item);
  if (own >= 0) return [own];
  const standIns = standInsFor(drawn, item).slice(0, 1);
  const producer = item.kind === "value" ? drawn.graph.values[item.index]?.producer : undefined;
  return (standIns.length > 0 ? standIns : [producer ?? -1]).map((index) => positionOf(drawn, { kind: "node", index }));
}

/** The smallest area that holds them all, with the shapes below their boxes and the arrows above. */
export function areaOf(drawn: Drawn, items: Item[]): Area | undefined {
  let area: Area | undefined;
  for (const position of items.flatMap((item) => positionsOf(drawn, item))) {
    const [box, centre] = [drawn.diagram.boxes[position], drawn.layout.centres[position]];
    if (!box || !centre) continue;
    area = {
      left: Math.min(area?.left ?? Infinity, centre.x - box.width / 2),
      right: Math.max(area?.right ?? -Infinity, centre.x + box.width / 2),
      top: Math.min(area?.top ?? Infinity, centre.y - boxHeight),
      bottom: Math.max(area?.bottom ?? -Infinity, centre.y + boxHeight),
    };
  }
  return area;
}

/** The topmost node. A body may have many inputs above it, and far to its sides. */
export function startOf({ diagram, layout }: Drawn): Point {
  const nodes = layout.centres.filter((_, box) => diagram.boxes[box]?.kind === "node");
  const candidates = nodes.length > 0 ? nodes : layout.centres;
  return candidates.reduce((top, centre) => (centre.y < top.y ? centre : top), candidates[0] ?? { x: 0, y: 0 });
}

/** How far the box nearest to `point` has moved from one drawing of a graph to the next; nothing if they share none. */
export function shiftNear(point: Point, before: Drawn, after: Drawn): Point | undefined {
  const keyOf = ({ graph }: Drawn, { kind, index }: Box) =>
    `${kind} ${(kind === "node" ? graph.nodes : graph.values)[index]?.name}`;
  const centres = new Map(after.diagram.boxes.map((box, at) => [keyOf(after, box), after.layout.centres[at]]));
  let nearest: { distance: number; shift: Point } | undefined;
  before.diagram.boxes.forEach((box, at) => {
    const [from, to] = [before.layout.centres[at], centres.get(keyOf(before, box))];
    if (!from || !to) return;
    const distance = Math.hypot(from.x - point.x, from.y - point.y);
    if (!nearest || distance < nearest.distance) nearest = { distance, shift: { x: to.x - from.x, y: to.y - from.y } };
  });
  return nearest?.shift;
}
