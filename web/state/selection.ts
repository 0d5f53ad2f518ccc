// What is selected in the graphs, and its counterparts on the other side.
import { batch, computed, effect, signal, untracked } from "@preact/signals";
import type { Graph, GraphNode, GraphValue, Inspection } from "tensorferry";
import { conversion, result } from "./conversion.ts";
import { source } from "./model.ts";
import { verdict } from "./verdicts.ts";

export const sides = ["source", "result"] as const;
export type Side = (typeof sides)[number];

export interface Place {
  side: Side;
  graph: number;
  kind: "node" | "value";
  index: number;
}

/** Places of one graph to bring into view. Those that the user has yet to see are also enlarged, if need be. */
export interface Focus {
  places: Place[];
  isNew: boolean;
}

const converted = computed(() => result.value.value);

export const selection = signal<Place | undefined>(undefined);
/** Which graph each side shows: the main one, or the body of a loop or branch. */
export const openGraph = { source: signal(0), result: signal(0) };
export const focus = { source: signal<Focus | undefined>(undefined), result: signal<Focus | undefined>(undefined) };
/** The side on show where there is room for only one. */
export const frontSide = signal<Side>("source");
/** On a phone, whether the graphs have the whole screen instead of scrolling with the page. */
export const isExpanded = signal(false);

export function inspectionOf(side: Side): Inspection | undefined {
  return (side === "source" ? source : converted).value;
}

export function graphAt({ side, graph }: Pick<Place, "side" | "graph">): Graph | undefined {
  return inspectionOf(side)?.graphs[graph];
}

export function nodeAt(place: Place): GraphNode | undefined {
  return place.kind === "node" ? graphAt(place)?.nodes[place.index] : undefined;
}

export function valueAt(place: Place): GraphValue | undefined {
  return place.kind === "value" ? graphAt(place)?.values[place.index] : undefined;
}

/** The same node or tensor in another inspection of the model, where it may have another index. */
function followed(place: Place, before: Inspection | undefined): Place | undefined {
  const itemsIn = (graph?: Graph) => (place.kind === "node" ? graph?.nodes : graph?.values) ?? [];
  const name = itemsIn(before?.graphs[place.graph])[place.index]?.name;
  const items = itemsIn(graphAt(place));
  const index = items[place.index]?.name === name ? place.index : items.findIndex((item) => item.name === name);
  return name === undefined || index < 0 ? undefined : { ...place, index };
}

for (const side of sides) {
  let before: Inspection | undefined;
  effect(() => {
    const now = inspectionOf(side);
    untracked(() => {
      if (now?.graphs.length !== before?.graphs.length) openGraph[side].value = 0;
      if (selection.value?.side === side) selection.value = followed(selection.value, before);
      focus[side].value = undefined;
      if (!now) frontSide.value = "source";
      if (!now && side === "source") isExpanded.value = false;
    });
    before = now;
  });
}

export function findNodes(side: Side, matches: (node: GraphNode, graph: Graph) => boolean): Place[] {
  return (inspectionOf(side)?.graphs ?? []).flatMap((graph, number) =>
    graph.nodes.flatMap((node, index): Place[] => {
      return matches(node, graph) ? [{ side, graph: number, kind: "node", index }] : [];
    }),
  );
}

/** A node goes by its own name or, in formats whose nodes have none, by that of an output. */
export function namesOf(node: GraphNode, graph: Graph): string[] {
  return [node.name, ...node.outputs.map((value) => graph.values[value ?? -1]?.name ?? "")].filter(Boolean);
}

/** What problems and reports call a node of the source. */
export function reportedNamesOf(node: GraphNode): string[] {
  return node.origins ?? [node.name];
}

/** The nodes in a source node's bodies, at any depth. */
export function nodesWithin(node: GraphNode): GraphNode[] {
  const bodies = new Set(node.subgraphs);
  const nodesOf = (body: number) => source.value?.graphs[body]?.nodes ?? [];
  for (const body of bodies)
    for (const deeper of nodesOf(body).flatMap(({ subgraphs }) => subgraphs)) bodies.add(deeper);
  return [...bodies].flatMap(nodesOf);
}

const refusedNames = computed(() => new Set(verdict.value?.value?.problems.flatMap(({ nodes }) => nodes)));

export function isRefused(node: GraphNode): boolean {
  return reportedNamesOf(node).some((name) => refusedNames.value.has(name));
}

export function holdsRefused(node: GraphNode): boolean {
  return refusedNames.value.size > 0 && nodesWithin(node).some(isRefused);
}

const origins = computed(() => new Map(Object.entries(conversion.value.value?.report.origins ?? {})));

function originsOf(made: GraphNode, graph: Graph): string[] {
  return namesOf(made, graph).flatMap((name) => origins.value.get(name) ?? []);
}

function madeFrom(nodes: GraphNode[]): Place[] {
  const names = new Set(nodes.flatMap(reportedNamesOf));
  return findNodes("result", (made, graph) => originsOf(made, graph).some((name) => names.has(name)));
}

export const counterparts = computed((): Place[] => {
  const place = selection.value;
  const [node, graph] = place ? [nodeAt(place), graphAt(place)] : [];
  if (!place || !node || !graph) return [];
  if (place.side === "source") {
    // An inlined call or branch lives on in the nodes of its body.
    const own = madeFrom([node]);
    return own.length > 0 ? own : madeFrom(nodesWithin(node));
  }
  const wanted = new Set(originsOf(node, graph));
  return findNodes("source", (other) => reportedNamesOf(other).some((name) => wanted.has(name)));
});

/** Shows the graph of the first place, with all that lie in it. */
function show(places: Place[], isNew: boolean): void {
  const [first] = places;
  if (!first) return;
  openGraph[first.side].value = first.graph;
  focus[first.side].value = { places: places.filter(({ graph }) => graph === first.graph), isNew };
}

function choose(place: Place, isNew: boolean): void {
  batch(() => {
    selection.value = place;
    frontSide.value = place.side;
    isExpanded.value = true;
    show([place], isNew);
    show(counterparts.value, true);
  });
}

/** For a place that is on screen. */
export function select(place: Place | undefined): void {
  if (place) choose(place, false);
  else selection.value = undefined;
}

export function reveal(place: Place): void {
  choose(place, true);
}

export function revealNamed(name: string): void {
  const [place] = findNodes("source", (node) => reportedNamesOf(node).includes(name));
  if (place) reveal(place);
}

/** The node from which each side's bodies were last opened: several may share one. */
const callers = { source: new Map<number, Place>(), result: new Map<number, Place>() };

export function openBody(caller: Place, body: number): void {
  callers[caller.side].set(body, caller);
  batch(() => {
    focus[caller.side].value = undefined;
    openGraph[caller.side].value = body;
  });
}

export function leaveBody(side: Side): void {
  const body = openGraph[side].value;
  const opensIt = (node?: GraphNode) => node?.subgraphs.includes(body) ?? false;
  const last = callers[side].get(body);
  const caller = last && opensIt(nodeAt(last)) ? last : findNodes(side, opensIt)[0];
  if (caller) select(caller);
  else openGraph[side].value = 0;
}
