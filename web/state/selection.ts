// What is selected in the graphs, and its counterparts on the other side.
import { computed, effect, signal } from "@preact/signals";
import type { Graph, GraphNode, Inspection } from "tensorferry";
import { conversion, result } from "./conversion.ts";
import { source } from "./model.ts";

export type Side = "source" | "result";

export interface Place {
  side: Side;
  graph: number;
  kind: "node" | "value";
  index: number;
}

const converted = computed(() => result.value.value);

export const selection = signal<Place | undefined>(undefined);
/** Which graph each side shows: the main one, or the body of a loop or branch. */
export const openGraph = { source: signal(0), result: signal(0) };
/** For each side, a place to bring into view. */
export const focus = { source: signal<Place | undefined>(undefined), result: signal<Place | undefined>(undefined) };

export function inspectionOf(side: Side): Inspection | undefined {
  return (side === "source" ? source : converted).value;
}

// Indices mean nothing in another inspection.
for (const side of ["source", "result"] as const) {
  effect(() => {
    inspectionOf(side);
    openGraph[side].value = 0;
    focus[side].value = undefined;
    if (selection.peek()?.side === side) selection.value = undefined;
  });
}

export function findNodes(side: Side, matches: (node: GraphNode, graph: Graph) => boolean): Place[] {
  return (inspectionOf(side)?.graphs ?? []).flatMap((graph, number) =>
    graph.nodes.flatMap((node, index): Place[] => {
      return matches(node, graph) ? [{ side, graph: number, kind: "node", index }] : [];
    }),
  );
}

export function nodeAt({ side, graph, kind, index }: Place): GraphNode | undefined {
  return kind === "node" ? inspectionOf(side)?.graphs[graph]?.nodes[index] : undefined;
}

/** A node goes by its own name or, in formats whose nodes have none, by that of an output. */
export function namesOf(node: GraphNode, graph: Graph): string[] {
  return [node.name, ...node.outputs.map((value) => graph.values[value ?? -1]?.name ?? "")].filter(Boolean);
}

export const counterparts = computed((): Place[] => {
  const place = selection.value;
  const [node, graph] = place ? [nodeAt(place), inspectionOf(place.side)?.graphs[place.graph]] : [];
  if (!place || !node || !graph) return [];
  const origins = new Map(Object.entries(conversion.value.value?.report.origins ?? {}));
  const originsOf = (made: GraphNode, within: Graph) =>
    namesOf(made, within).flatMap((name) => origins.get(name) ?? []);
  if (place.side === "source")
    return findNodes("result", (made, within) => originsOf(made, within).includes(node.name));
  const wanted = new Set(originsOf(node, graph));
  return findNodes("source", ({ name }) => wanted.has(name));
});

function show(place: Place): void {
  openGraph[place.side].value = place.graph;
  focus[place.side].value = { ...place };
}

export function select(place: Place | undefined): void {
  selection.value = place;
  const [counterpart] = counterparts.value;
  if (counterpart) show(counterpart);
}

export function reveal(place: Place): void {
  show(place);
  select(place);
}

export function revealNamed(name: string): void {
  const [place] = findNodes("source", (node) => node.name === name);
  if (place) reveal(place);
}
