// Both graphs and the details: side by side where there is room, and otherwise one graph at a time.
import { useEffect } from "preact/hooks";
import { frontSide, inspectionOf, isExpanded, select, selection, sides } from "../state/selection.ts";
import { Details } from "./details.tsx";
import { GraphPane, headings } from "./pane.tsx";

function onKeyDown({ key }: KeyboardEvent): void {
  if (key !== "Escape") return;
  if (selection.value) select(undefined);
  else isExpanded.value = false;
}

function toggleExpansion(): void {
  isExpanded.value = !isExpanded.value;
  select(undefined);
}

export function Graphs() {
  useEffect(() => {
    addEventListener("keydown", onKeyDown);
    return () => removeEventListener("keydown", onKeyDown);
  }, []);
  const panes = sides.flatMap((side) => {
    const inspection = inspectionOf(side);
    return inspection ? { side, inspection } : [];
  });
  return (
    <div class={isExpanded.value ? "graphs expanded" : "graphs"}>
      <div class="stage">
        <div class="sides">
          {panes.map(({ side }) => {
            const bringForward = () => {
              frontSide.value = side;
            };
            return (
              <button key={side} type="button" aria-pressed={frontSide.value === side} onClick={bringForward}>
                {headings[side]}
              </button>
            );
          })}
          <button type="button" class="expand" onClick={toggleExpansion}>
            {isExpanded.value ? "Back to the options" : "Explore"}
          </button>
        </div>
        {panes.map((shown) => (
          <GraphPane key={shown.side} {...shown} />
        ))}
        {selection.value && <Details place={selection.value} />}
      </div>
      <svg class="definitions" aria-hidden="true">
        <marker
          id="arrowhead"
          viewBox="0 0 8 8"
          refX="7"
          refY="4"
          markerUnits="userSpaceOnUse"
          markerWidth="7"
          markerHeight="7"
          orient="auto"
        >
          <path d="M0 0 8 4 0 8z" />
        </marker>
      </svg>
    </div>
  );
}
