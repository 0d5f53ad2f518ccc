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

/** Boxes are in an order in which arrows only go forwards. */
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
  const boxes: Box[] = [];
  const arrows: Arrow[] = [];
  const makers = new Map<number | null, number>();
  const add = (added: Box, takes: (number | null)[], makes: (number | null)[]) => {
    for (const value of new Set(takes)) {
      const from = makers.get(value);
      if (value !== null && from !== undefined) arrows.push({ from, to: boxes.length, value });
    }
    for (const value of makes) makers.set(value, boxes.length);
    boxes.push(added);
  };
  const end = (value: number) => box("value", value, values[value]?.name || "(unnamed)");
  for (const value of inputs) add(end(value), [], [value]);
  nodes.forEach(({ op, subgraphs, inputs: takes, outputs: makes }, index) => {
    add(box("node", index, subgraphs.length > 0 ? `${op} ▸` : op), takes, makes);
  });
  for (const value of outputs) add(end(value), [value], []);
  return { boxes, arrows };
}
