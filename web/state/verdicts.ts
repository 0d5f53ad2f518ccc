// Whether the model converts, with all of its options, to each format and for each device.
import { computed } from "@preact/signals";
import { type Inspection, type InspectOptions, type TargetFormat, targetFormats } from "tensorferry";
import { afterConverting, reportAhead } from "./conversion.ts";
import { type Model, model } from "./files.ts";
import { chosenFormat, format, inspectModel, isSettled } from "./model.ts";
import { cArray, quantization, settingsFor } from "./output.ts";
import { notYet, task } from "./task.ts";

export type Verdict = Pick<Inspection, "convertible" | "problems" | "warnings">;

/** Each check has a worker of its own, so a few run at a time, and they leave the cores to a conversion. */
const lanes = Array.from({ length: Math.min(Math.max(navigator.hardwareConcurrency - 1, 2), 4) }, () =>
  Promise.resolve(),
);

/** The file's name matters only as far as it asks for a C array. */
function checkedSettings(to: TargetFormat, signal: AbortSignal): InspectOptions {
  return { ...settingsFor(to), outputName: cArray.value ? `model${cArray.value}` : undefined, signal };
}

function checkInTurn(open: Model, settings: InspectOptions): Promise<Verdict> {
  const checked = (lanes.shift() ?? Promise.resolve()).then(afterConverting).then(() => inspectModel(open, settings));
  const leave = () => {};
  lanes.push(checked.then(leave, leave));
  return checked;
}

/** A conversion that succeeds says all that a check would. */
async function checkChosen(open: Model, settings: InspectOptions): Promise<Verdict> {
  const report = await reportAhead(settings.to);
  return report ? { convertible: true, problems: [], warnings: report.warnings } : inspectModel(open, settings);
}

/** Quantizing reads the weights. Beyond this size, that is worth doing only for the format and device that are chosen. */
const mostQuantizedForAll = 20e6;

export const checksOnlyChosen = computed(
  () => (model.value?.bytes ?? 0) > mostQuantizedForAll && quantization.value.quantize !== undefined,
);

export const verdicts = new Map(
  targetFormats.map((to) => [
    to,
    task<Verdict>((signal) => {
      if (!model.value || (checksOnlyChosen.value && format.value !== to)) return undefined;
      if (!isSettled.value) return notYet;
      return (format.peek() === to ? checkChosen : checkInTurn)(model.value, checkedSettings(to, signal));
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
  const settings = checkedSettings(format.value, signal);
  const verdictFor = async (target: string) =>
    [target, await checkInTurn(open, { ...settings, target }).catch(() => null)] as const;
  return Promise.all(Object.keys(profiles.value).map(verdictFor)).then((found) => new Map(found));
});
