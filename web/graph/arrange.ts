// Places a diagram's boxes in rows, with dagre.
import dagre from "@dagrejs/dagre";
import { type Arrow, boxHeight, type Diagram, type Layout, type Point } from "./diagram.ts";

/** dagre's time grows faster than its graph, so a large graph is laid out in bands, one below the other. */
const bandSize = 250;
/** An arrow costs dagre a stand-in box in every row that it crosses, so longer ones are drawn without it. */
const mostRowsRouted = 16;
const rowGap = 44;

/** The arrows, each after all that lead to its start. A file's nodes come in any order; what closes a loop is left out. */
function forwardArrows({ boxes, arrows }: Diagram): Arrow[] {
  const incoming = boxes.map((): Arrow[] => []);
  for (const arrow of arrows) incoming[arrow.to]?.push(arrow);
  const [entered, finished] = [new Set<number>(), new Set<number>()];
  const forward: Arrow[] = [];
  const stack = boxes.map((_, box) => box);
  for (let box = stack.pop(); box !== undefined; box = stack.pop()) {
    const into = incoming[box] ?? [];
    if (!entered.has(box)) {
      entered.add(box);
      stack.push(box, ...into.map(({ from }) => from).filter((from) => !entered.has(from)));
    } else if (!finished.has(box)) {
      forward.push(...into.filter(({ from }) => finished.has(from)));
      finished.add(box);
    }
  }
  return forward;
}

/** Each box's row: just above the first box that it feeds, so that a side branch stays near its use. */
function rowsOf(diagram: Diagram): number[] {
  const arrows = forwardArrows(diagram);
  const rows = diagram.boxes.map(() => 0);
  for (const { from, to } of arrows) rows[to] = Math.max(rows[to] ?? 0, (rows[from] ?? 0) + 1);
  const latest = new Map<number, number>();
  for (const { from, to } of arrows.toReversed()) {
    latest.set(from, Math.min(latest.get(from) ?? Infinity, (latest.get(to) ?? rows[to] ?? 0) - 1));
  }
  return rows.map((row, box) => latest.get(box) ?? row);
}

function bandsOf(rows: number[]): number[][] {
  const order = rows.map((_, box) => box).sort((a, b) => (rows[a] ?? 0) - (rows[b] ?? 0));
  return Array.from({ length: Math.ceil(order.length / bandSize) }, (_, band) => {
    return order.slice(band * bandSize, (band + 1) * bandSize);
  });
}

function layOutBand(band: number[], { boxes, arrows }: Diagram, rows: number[]) {
  const graph = new dagre.graphlib.Graph({ multigraph: true });
  graph.setGraph({ nodesep: 24, edgesep: 14, ranksep: rowGap });
  for (const box of band) graph.setNode(`${box}`, { width: boxes[box]?.width, height: boxHeight });
  const members = new Set(band);
  arrows.forEach(({ from, to }, index) => {
    const span = (rows[to] ?? 0) - (rows[from] ?? 0);
    const isShort = span > 0 && span <= mostRowsRouted;
    if (isShort && members.has(from) && members.has(to)) graph.setEdge(`${from}`, `${to}`, {}, `${index}`);
  });
  dagre.layout(graph);
  return graph;
}

/** A bow to one side, for an arrow that dagre did not route. */
function bow({ from, to }: Arrow, centres: Point[]): Point[] {
  const [a = { x: 0, y: 0 }, b = a] = [centres[from], centres[to]];
  const [top, bottom] = [a.y + boxHeight / 2, b.y - boxHeight / 2];
  const ends = { start: { x: a.x, y: top }, end: { x: b.x, y: bottom } };
  if (Math.abs(bottom - top) < 2 * rowGap) return [ends.start, ends.end];
  const x = Math.max(a.x, b.x) + 110;
  return [ends.start, { x, y: top + rowGap / 2 }, { x, y: bottom - rowGap / 2 }, ends.end];
}

export function arrange(diagram: Diagram): Layout {
  const rows = rowsOf(diagram);
  const centres: Point[] = [];
  const routes = new Map<number, Point[]>();
  let [width, top] = [0, 0];
  // x is measured from the middle, on which the bands are centred.
  for (const band of bandsOf(rows)) {
    const graph = layOutBand(band, diagram, rows);
    const size = { width: 0, height: 0, ...graph.graph() };
    const placed = ({ x = 0, y = 0 }) => ({ x: x - size.width / 2, y: y + top });
    for (const box of band) centres[box] = placed(graph.node(`${box}`));
    for (const edge of graph.edges()) routes.set(Number(edge.name), graph.edge(edge).points?.map(placed) ?? []);
    width = Math.max(width, size.width);
    top += size.height + rowGap;
  }
  const route = (arrow: Arrow, index: number) => routes.get(index) ?? bow(arrow, centres);
  return { width, height: Math.max(top - rowGap, 0), centres, routes: diagram.arrows.map(route) };
}
