// The numbers of the selected constant, which are read only when it is selected.
import { computed } from "@preact/signals";
import type { GraphValue } from "tensorferry";
import { inspectResult } from "./conversion.ts";
import { inspectSource } from "./model.ts";
import { selection, valueAt } from "./selection.ts";
import { task } from "./task.ts";

const wanted = computed(() => {
  const place = selection.value;
  const value = place && valueAt(place);
  return value?.constant && !value.elements ? place : undefined;
});

/** Of a constant that is too large for its inspection to hold. */
export const contents = task<GraphValue | undefined>((signal) => {
  const place = wanted.value;
  if (!place) return undefined;
  const inspectSide = place.side === "source" ? inspectSource : inspectResult;
  const inspecting = inspectSide({ summarize: [valueAt(place)?.name ?? ""], signal });
  return inspecting?.then(({ graphs }) => graphs[place.graph]?.values[place.index]);
});
