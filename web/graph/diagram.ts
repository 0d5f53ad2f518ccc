// What is drawn of a graph: boxes for its nodes and ends, and arrows for the tensors between them. Constants are left out.
import type { Graph } from "tensorferry";

export interface Box {
  kind: "node" | "value";
  index: number;
  label: string;
  width: number;
}

export interface Arrow {
  from: number;
  to: number;
  value: number;
}

export interface Diagram {
  boxes: Box[];
  arrows: Arrow[];
}

export interface Point {
  x: number;
  y: number;
}

export interface Area {
  left: number;
  right: number;
  top: number;
  bottom: number;
}

export interface Layout {
  width: number;
  height: number;
  centres: Point[];
  routes: Point[][];
}

export const boxHeight = 30;

function box(kind: Box["kind"], index: number, text: string): Box {
  const label = text.length > 28 ? `…${text.slice(-27)}` : text;
  return { kind, index, label, width: Math.max(64, 28 + 7.5 * label.length) };
}

/** The tensors that nodes read and nothing makes: states, and the inputs that a cut has left behind. */
function looseEndsOf({ inputs, values }: Graph): number[] {
  const given = new Set(inputs);
  return values.flatMap(({ constant, producer, users }, value) => {
    return !constant && producer === null && users.length > 0 && !given.has(value) ? value : [];
  });
}

export function diagramOf(graph: Graph): Diagram {
  const { inputs, outputs, nodes, values } = graph;
  const end = (value: number) => box("value", value, values[value]?.name || "(unnamed)");
  const parts = [
    ...[...inputs, ...looseEndsOf(graph)].map((value) => ({ box: end(value), takes: [], makes: [value] })),
    ...nodes.flatMap(({ op, subgraphs, inputs: takes, outputs: makes }, index) => {
      if (takes.length === 0 && /^const/i.test(op)) return [];
      return { box: box("node", index, subgraphs.length > 0 ? `${op} ▸` : op), takes, makes };
    }),
    ...outputs.map((value) => ({ box: end(value), takes: [value], makes: [] })),
  ];
  const makers = new Map<number | null, number>();
  const arrows: Arrow[] = [];
  parts.forEach(({ makes }, from) => {
    for (const value of makes) {
      // An input that a cut has made stands between the node that made the tensor and its users.
      const input = makers.get(value);
      if (input === undefined) makers.set(value, from);
      else if (value !== null) arrows.push({ from, to: input, value });
    }
  });
  parts.forEach(({ takes }, to) => {
    for (const value of new Set(takes)) {
      const from = makers.get(value);
      if (value !== null && from !== undefined) arrows.push({ from, to, value });
    }
  });
  return { boxes: parts.map((part) => part.box), arrows };
}
