import { useState } from "preact/hooks";
import { findNodes, namesOf, reveal, type Side } from "../state/selection.ts";

/** Finds nodes by op, name or output. Enter goes to the next match, and Shift-Enter to the one before. */
export function Search({ side }: { side: Side }) {
  const [{ position, count }, setFound] = useState<{ position: number; count?: number }>({ position: 0 });
  const go = (query: string, wanted: number) => {
    const needle = query.trim().toLowerCase();
    if (!needle) return setFound({ position: 0 });
    const matches = findNodes(side, (node, graph) => {
      return [node.op, ...namesOf(node, graph)].some((name) => name.toLowerCase().includes(needle));
    });
    const next = matches.length > 0 ? (wanted + matches.length) % matches.length : 0;
    setFound({ position: next, count: matches.length });
    if (matches[next]) reveal(matches[next]);
  };
  return (
    <span class="search">
      <output class="muted">{count === undefined ? "" : count ? `${position + 1} of ${count}` : "No match"}</output>
      <input
        type="search"
        placeholder="Find a node"
        aria-label={`Find a node in the ${side}`}
        onInput={({ currentTarget }) => go(currentTarget.value, 0)}
        onKeyDown={({ key, shiftKey, currentTarget }) => {
          if (key === "Enter") go(currentTarget.value, position + (shiftKey ? -1 : 1));
        }}
      />
    </span>
  );
}
