// The numbers of the selected constant, which are read only when it is selected.
import { computed } from "@preact/signals";
import { type GraphValue, inspect } from "tensorferry";
import { conversion, resultFiles } from "./conversion.ts";
import { spellOption } from "./fields.ts";
import { model } from "./files.ts";
import { options } from "./model.ts";
import { type Side, selection, valueAt } from "./selection.ts";
import { task } from "./task.ts";

const wanted = computed(() => {
  const place = selection.value;
  const value = place && valueAt(place);
  return value?.constant && !value.elements ? place : undefined;
});

function inspectFor(side: Side, name: string, signal: AbortSignal) {
  const settings = { summarize: [name], signal, spellOption };
  if (side === "source")
    return model.value && inspect(model.value.files, { ...options.value, entry: model.value.entry, ...settings });
  const entry = conversion.value.value?.report.files[0]?.name;
  return resultFiles.value && inspect(resultFiles.value, { entry, ...settings });
}

/** Of a constant that is too large for its inspection to hold. */
export const contents = task<GraphValue | undefined>((signal) => {
  const place = wanted.value;
  const inspecting = place && inspectFor(place.side, valueAt(place)?.name ?? "", signal);
  return place && inspecting?.then(({ graphs }) => graphs[place.graph]?.values[place.index]);
});
