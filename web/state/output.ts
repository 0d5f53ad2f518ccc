// The options that change only what is written: quantization, labels and C source.
import { computed, effect, signal } from "@preact/signals";
import type { InspectOptions, QuantizeOptions, SampleOptions, TargetFormat } from "tensorferry";
import { labels, modelName } from "./files.ts";
import { ends, formatTakes, isQuantized, optionsFor, withChanges } from "./model.ts";
import { pixelScale } from "./pixels.ts";

export const quantization = signal<Omit<QuantizeOptions, "calibration"> & Pick<SampleOptions, "maxError">>({});
export const workers = signal<number | undefined>(undefined);
export const packsLabels = signal(true);
/** The extension of the C or C++ file that is to hold the model, or "" for a file of the format itself. */
export const cArray = signal("");

effect(() => {
  modelName.value;
  quantization.value = {};
  packsLabels.value = true;
  cArray.value = "";
});

export function setQuantization(changes: typeof quantization.value): void {
  quantization.value = withChanges(quantization.value, changes);
}

export const isCalibrated = computed(() => ["int8", "int16"].includes(quantization.value.quantize ?? ""));

/** The element types that the inputs and outputs could take. */
export const ioTypes = computed(() => {
  const { inputs = [], outputs = [] } = ends.value ?? {};
  const hasInt64 = [...inputs, ...outputs].some(({ type }) => type === "int64");
  return [
    ...(isCalibrated.value || isQuantized.value ? ["float32", "int8", "uint8"] : []),
    ...(hasInt64 ? ["int32"] : []),
  ];
});

/** What was chosen for one mode does not reach another, which would refuse it. */
export const quantizing = computed(() => {
  const { quantize, blockSize, keepFloat, ioType, maxError } = quantization.value;
  return {
    quantize,
    blockSize: quantize === "int4" ? blockSize : undefined,
    keepFloat: quantize && keepFloat,
    maxError,
    ioType: ioType && ioTypes.value.includes(ioType) ? ioType : undefined,
  };
});

/** Every option of a conversion to the format, but for the samples. */
export function settingsFor(to: TargetFormat) {
  const described = { labels: formatTakes("labels", to) && packsLabels.value ? labels.value : undefined };
  return withChanges<InspectOptions>(optionsFor(to), {
    ...pixelScale.value,
    ...quantizing.value,
    ...described,
    workers: workers.value,
    to,
  });
}
