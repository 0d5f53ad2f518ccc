import type { ComponentChildren } from "preact";
import { type Side, sides } from "../state/selection.ts";

export function SideBySide({ children }: { children(side: Side): ComponentChildren }) {
  return (
    <div class="side-by-side">
      {sides.map((side) => (
        <figure key={side} aria-label={`The ${side}'s output`}>
          <figcaption>
            <h3>{side}</h3>
          </figcaption>
          {children(side)}
        </figure>
      ))}
    </div>
  );
}
