import { useState } from "preact/hooks";
import type { Graph } from "tensorferry";
import { inspectionOf, namesOf, type Place, reveal, type Side } from "../state/selection.ts";

interface Candidate extends Pick<Place, "kind" | "index"> {
  names: string[];
  op?: string;
}

/** A tensor that a node makes is found as that node, unless it is an end. */
function candidatesIn(graph: Graph): Candidate[] {
  const ends = new Set([...graph.inputs, ...graph.outputs]);
  const tensors = graph.values.flatMap(({ name, producer, users }, index): Candidate[] => {
    return ends.has(index) || (producer === null && users.length > 0) ? [{ kind: "value", index, names: [name] }] : [];
  });
  const nodes = graph.nodes.map((node, index): Candidate => {
    return { kind: "node", index, names: namesOf(node, graph), op: node.op };
  });
  return [...nodes, ...tensors];
}

/** Lower is better, and -1 is no match. */
function rankOf({ names, op = "" }: Candidate, query: string): number {
  const needle = query.toLowerCase();
  const folded = [...names, op].map((name) => name.toLowerCase());
  const tests = [
    names[0] === query,
    names.includes(query),
    folded.includes(needle),
    folded.some((name) => name.includes(needle)),
  ];
  return tests.indexOf(true);
}

function find(side: Side, query: string): Place[] {
  const ranked = (inspectionOf(side)?.graphs ?? []).flatMap((graph, number) =>
    candidatesIn(graph).map((candidate) => ({ ...candidate, graph: number, rank: rankOf(candidate, query) })),
  );
  return ranked
    .filter(({ rank }) => rank >= 0)
    .sort((a, b) => a.rank - b.rank)
    .map(({ graph, kind, index }) => ({ side, graph, kind, index }));
}

/** Finds nodes, ends and weights, an exact name first. Enter goes to the next match, and Shift-Enter to the one before. */
export function Search({ side }: { side: Side }) {
  const [{ position, count }, setFound] = useState<{ position: number; count?: number }>({ position: 0 });
  const go = (query: string, wanted: number) => {
    if (!query.trim()) return setFound({ position: 0 });
    const matches = find(side, query.trim());
    const next = matches.length > 0 ? (wanted + matches.length) % matches.length : 0;
    setFound({ position: next, count: matches.length });
    if (matches[next]) reveal(matches[next]);
  };
  return (
    <span class="search">
      <output class="muted">{count === undefined ? "" : count ? `${position + 1} of ${count}` : "No match"}</output>
      <input
        type="search"
        placeholder="Find"
        aria-label={`Find a node or tensor in the ${side}`}
        onInput={({ currentTarget }) => go(currentTarget.value, 0)}
        onKeyDown={({ key, shiftKey, currentTarget }) => {
          if (key === "Enter") go(currentTarget.value, position + (shiftKey ? -1 : 1));
        }}
      />
    </span>
  );
}
