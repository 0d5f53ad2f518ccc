// One side's graph, with its toolbar.
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Inspection } from "tensorferry";
import { formatCount } from "../../wasm/shared/format.ts";
import { titleOf } from "../state/model.ts";
import { frontSide, leaveBody, openGraph, type Side } from "../state/selection.ts";
import { Canvas } from "./canvas.tsx";
import { Search } from "./search.tsx";

export const headings = { source: "Source", result: "Result" };

export function GraphPane({ side, inspection }: { side: Side; inspection: Inspection }) {
  const open = openGraph[side].value;
  const opened = useRef(new Set<number>()).current.add(open);
  const element = useRef<HTMLElement>(null);
  const hadFocus = element.current?.contains(document.activeElement);
  // The graph or the button that had the focus has just gone.
  useLayoutEffect(() => {
    const focused = document.activeElement;
    if (hadFocus && (!element.current?.contains(focused) || focused?.closest("[inert]")))
      element.current?.querySelector<SVGElement>(".canvas:not([inert]) svg")?.focus();
  });

  const graph = inspection.graphs[open];
  if (!graph) return null;
  const label = `${headings[side]} graph`;
  return (
    <section ref={element} class={frontSide.value === side ? "pane front" : "pane"} aria-label={label}>
      <header>
        <h2>{headings[side]}</h2>
        {open > 0 && (
          <button type="button" onClick={() => leaveBody(side)}>
            ← Leave {graph.name || "this body"}
          </button>
        )}
        <span class="muted">
          {titleOf(inspection.format)}, {formatCount(graph.nodes.length, "node")}
        </span>
        <Search side={side} />
      </header>
      {[...opened].map((number) => {
        const each = inspection.graphs[number];
        return (
          each && (
            <Canvas key={number} side={side} number={number} graph={each} label={label} isOpen={number === open} />
          )
        );
      })}
    </section>
  );
}
