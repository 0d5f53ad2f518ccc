// Whether the model converts, with all of its options, to each format and for each device.
import { computed } from "@preact/signals";
import { type Inspection, type InspectOptions, inspect, targetFormats } from "tensorferry";
import { afterConverting } from "./conversion.ts";
import { spellOption } from "./fields.ts";
import { type Model, model } from "./files.ts";
import { chosenFormat, format, isSettled } from "./model.ts";
import { isCArray, quantization, settingsFor } from "./output.ts";
import { notYet, task } from "./task.ts";

/** Each check has a worker of its own, so a few run at a time, and they leave the cores to a conversion. */
const lanes = Array.from({ length: Math.min(Math.max(navigator.hardwareConcurrency - 1, 2), 4) }, () =>
  Promise.resolve(),
);

function check(
  { files, entry }: Model,
  settings: InspectOptions,
  signal: AbortSignal,
  isUrgent = false,
): Promise<Inspection> {
  const outputName = isCArray.value ? "model.cc" : undefined;
  const start = () => inspect(files, { ...settings, outputName, entry, signal, spellOption });
  if (isUrgent) return start();
  const checked = (lanes.shift() ?? Promise.resolve()).then(afterConverting).then(start);
  const leave = () => {};
  lanes.push(checked.then(leave, leave));
  return checked;
}

/** Quantizing reads the weights. Beyond this size, that is worth doing only for the format and device that are chosen. */
const mostQuantizedForAll = 20e6;

export const checksOnlyChosen = computed(
  () => (model.value?.bytes ?? 0) > mostQuantizedForAll && quantization.value.quantize !== undefined,
);

export const verdicts = new Map(
  targetFormats.map((to) => [
    to,
    task((signal) => {
      if (!model.value || (checksOnlyChosen.value && format.value !== to)) return undefined;
      return isSettled.value ? check(model.value, settingsFor(to), signal, format.peek() === to) : notYet;
    }),
  ]),
);

export const verdict = computed(() => verdicts.get(format.value)?.value);

export const isRefused = computed(() => {
  const { busy, value, error } = verdict.value ?? {};
  return !busy && (error !== undefined || value?.convertible === false);
});

/** The devices that the chosen format can be fitted to, by the names of their profiles. */
export const profiles = computed(() => chosenFormat.value?.profiles ?? {});

/** `null` where the options do not suit the device. */
export const profileVerdicts = task((signal) => {
  const open = model.value;
  if (!open || !isSettled.value || checksOnlyChosen.value) return undefined;
  const settings = settingsFor(format.value);
  const verdictFor = async (target: string) =>
    [target, await check(open, { ...settings, target }, signal).catch(() => null)] as const;
  return Promise.all(Object.keys(profiles.value).map(verdictFor)).then((found) => new Map(found));
});
