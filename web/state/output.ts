// The options that change only what is written: quantization, the scale of pixels, labels and C source.
import { computed, effect, signal } from "@preact/signals";
import type { ConvertOptions, QuantizeOptions, SampleOptions } from "tensorferry";
import { formatTakes, isQuantized, model, samples, withChanges } from "./model.ts";

export const quantization = signal<Omit<QuantizeOptions, "calibration"> & Pick<SampleOptions, "maxError">>({});
export const pixelScale = signal<Omit<SampleOptions, "data">>({});
export const labels = signal<File | undefined>(undefined);
export const isCArray = signal(false);

effect(() => {
  if (model.value) return;
  quantization.value = {};
  pixelScale.value = {};
  labels.value = undefined;
  isCArray.value = false;
});

export function setQuantization(changes: typeof quantization.value): void {
  quantization.value = withChanges(quantization.value, changes);
}

export function setPixelScale(changes: typeof pixelScale.value): void {
  pixelScale.value = withChanges(pixelScale.value, changes);
}

export const isCalibrated = computed(() => ["int8", "int16"].includes(quantization.value.quantize ?? ""));

/** What was chosen for one mode or format does not reach another, which would refuse it. */
export const outputOptions = computed(() => {
  const { quantize, keepFloat, ioType } = quantization.value;
  const quantizing = isCalibrated.value
    ? { ...quantization.value, calibration: samples.value }
    : { quantize, keepFloat: quantize && keepFloat, ioType: isQuantized.value ? ioType : undefined };
  const described = formatTakes("labels") && labels.value ? { labels: labels.value } : {};
  return { ...withChanges<Partial<ConvertOptions>>(pixelScale.value, quantizing), ...described };
});
