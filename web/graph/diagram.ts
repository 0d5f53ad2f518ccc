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

export function diagramOf({ inputs, outputs, nodes, values }: Graph): Diagram {
  const end = (value: number) => box("value", value, values[value]?.name || "(unnamed)");
  const parts = [
    ...inputs.map((value) => ({ box: end(value), takes: [], makes: [value] })),
    ...nodes.flatMap(({ op, subgraphs, inputs: takes, outputs: makes }, index) => {
      if (takes.length === 0 && /^const/i.test(op)) return [];
      return { box: box("node", index, subgraphs.length > 0 ? `${op} ▸` : op), takes, makes };
    }),
    ...outputs.map((value) => ({ box: end(value), takes: [value], makes: [] })),
  ];
  const makers = new Map(parts.flatMap(({ makes }, from) => makes.map((value) => [value, from])));
  const arrows = parts.flatMap(({ takes }, to) =>
    [...new Set(takes)].flatMap((value) => {
      const from = makers.get(value);
      return value === null || from === undefined ? [] : { from, to, value };
    }),
  );
  return { boxes: parts.map((part) => part.box), arrows };
}
