// A laid-out graph as SVG. Only what is on screen is in the document, so its size does not matter.
import { useMemo } from "preact/hooks";
import type { Tensor } from "tensorferry";
import { formatShape } from "../../wasm/shared/format.ts";
import type { Camera } from "./camera.ts";
import { type Box, boxHeight, type Layout, type Point } from "./diagram.ts";
import type { Drawn } from "./places.ts";

interface Props extends Drawn {
  camera: Camera;
  /** Classes that mark a node or a tensor out. */
  marksOf(kind: Box["kind"], index: number): string;
}

/** Longer arrows may pass behind boxes, so they are drawn faintly. */
const longArrow = 1000;

/** Colours by what an op does, whichever format spells it. */
const families: [string, RegExp][] = [
  ["layer", /conv|matmul|gemm|fully|fullconn|inner_?product|dense|lstm|gru|rnn|attention|einsum/i],
  ["activation", /relu|sigmoid|logistic|tanh|elu|swish|softmax|activation|clip|mish|softplus/i],
  ["pooling", /pool|reduce|mean|norm|resize|argm/i],
  ["shape", /shape|transpose|squeeze|concat|split|slice|gather|pad|flatten|expand|tile|pack|cast|identity/i],
];

function familyOf({ kind, label }: Box): string {
  return kind === "value" ? "end" : (families.find(([, pattern]) => pattern.test(label))?.[0] ?? "other");
}

/** A curve that rounds each corner of a route. */
function curveOf(route: Point[]) {
  const [xs, ys] = [route.map(({ x }) => x), route.map(({ y }) => y)];
  const steps = route.map(({ x, y }, index) => {
    const [before, after] = [route[index - 1], route[index + 1]];
    if (!before || !after) return `${before ? "L" : "M"}${x} ${y}`;
    const near = (to: Point) => {
      const share = Math.min(0.5, 30 / Math.hypot(to.x - x, to.y - y));
      return `${x + (to.x - x) * share} ${y + (to.y - y) * share}`;
    };
    return `L${near(before)}Q${x} ${y} ${near(after)}`;
  });
  const [left, right, top, bottom] = [Math.min(...xs), Math.max(...xs), Math.min(...ys), Math.max(...ys)];
  return { path: steps.join(""), left, right, top, bottom };
}

const shapeLabel = { indent: 8, letterWidth: 6.1, mostLetters: 32 };

/** For each box, how many letters fit below it before the label of its right-hand neighbour begins. */
function roomForShapes({ centres }: Layout): number[] {
  const order = centres.map((centre, box) => ({ ...centre, box })).sort((a, b) => a.y - b.y || a.x - b.x);
  const room: number[] = [];
  order.forEach(({ x, y, box }, position) => {
    const next = order[position + 1];
    const width = next?.y === y ? next.x - x - 2 * shapeLabel.indent : Infinity;
    room[box] = Math.min(Math.floor(width / shapeLabel.letterWidth), shapeLabel.mostLetters);
  });
  return room;
}

function labelOf(shape: Tensor["shape"], room: number): string {
  const whole = formatShape(shape).slice(1, -1).replaceAll(", ", "×");
  return whole.length > room ? `${whole.slice(0, room - 1)}…` : whole;
}

export function Drawing({ graph, diagram, layout, camera, marksOf }: Props) {
  const curves = useMemo(() => layout.routes.map(curveOf), [layout]);
  const room = useMemo(() => roomForShapes(layout), [layout]);
  const { bounds } = camera;
  const { scale } = camera.view.value;
  const isReadable = scale > 0.4;
  const isVisible = (left: number, right: number, top: number, bottom: number) =>
    right > bounds.left && left < bounds.right && bottom > bounds.top && top < bounds.bottom;

  const isUnused = (position: number) => {
    const { kind, index = -1 } = diagram.boxes[position] ?? {};
    if (kind === "node") return graph.nodes[index]?.unused;
    const isEnd = graph.inputs.includes(index) || graph.outputs.includes(index);
    return !isEnd && graph.values[index]?.users.every((user) => graph.nodes[user]?.unused);
  };

  const arrows = diagram.arrows.flatMap(({ from, to, value }, index) => {
    const curve = curves[index];
    if (!curve || !isVisible(curve.left, curve.right, curve.top, curve.bottom)) return [];
    const isLong = curve.bottom - curve.top > longArrow;
    const classes = `arrow ${isLong ? "long" : ""} ${isUnused(from) || isUnused(to) ? "unused" : ""} ${marksOf("value", value)}`;
    return (
      <g key={index} class={classes} data-kind="value" data-index={value}>
        {isReadable && <path class="reach" d={curve.path} />}
        <path d={curve.path} marker-end={isReadable ? "url(#arrowhead)" : undefined} />
      </g>
    );
  });

  const boxes = diagram.boxes.flatMap((box, position) => {
    const { x, y } = layout.centres[position] ?? { x: 0, y: 0 };
    const { kind, index, width, label } = box;
    if (!isVisible(x - width, x + width, y - boxHeight, y + boxHeight)) return [];
    const node = kind === "node" ? graph.nodes[index] : undefined;
    const made = graph.values[(node ? node.outputs[0] : graph.inputs.find((input) => input === index)) ?? -1];
    const classes = `box ${familyOf(box)} ${isUnused(position) ? "unused" : ""} ${marksOf(kind, index)}`;
    return (
      <g key={position} class={classes} transform={`translate(${x} ${y})`} data-kind={kind} data-index={index}>
        {isReadable && node?.name && <title>{node.name}</title>}
        <rect x={-width / 2} y={-boxHeight / 2} width={width} height={boxHeight} rx={node ? 6 : boxHeight / 2} />
        {isReadable && <text>{label}</text>}
        {scale > 0.6 && made?.shape && (
          <text class="size" x={shapeLabel.indent} y={boxHeight / 2 + 11}>
            {labelOf(made.shape, room[position] ?? 0)}
          </text>
        )}
      </g>
    );
  });

  return (
    <g transform={`scale(${scale}) translate(${-bounds.left} ${-bounds.top})`}>
      <g>{arrows}</g>
      <g>{boxes}</g>
    </g>
  );
}
