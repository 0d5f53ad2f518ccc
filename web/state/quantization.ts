// The options of quantization and of samples.
import { computed, effect, signal } from "@preact/signals";
import type { QuantizeOptions, SampleOptions } from "tensorferry";
import { model, samples, withChanges } from "./model.ts";

type Chosen = Omit<QuantizeOptions & SampleOptions, "calibration" | "data">;

export const quantization = signal<Chosen>({});

effect(() => {
  if (!model.value) quantization.value = {};
});

export function setQuantization(changes: Chosen): void {
  quantization.value = withChanges(quantization.value, changes);
}

export const isCalibrated = computed(() => quantization.value.quantize?.startsWith("int") ?? false);

export const pixelScale = computed(() =>
  withChanges<Chosen>({}, { mean: quantization.value.mean, std: quantization.value.std }),
);

/** What was chosen for one mode does not reach another, which would refuse it. */
export const quantizeOptions = computed((): QuantizeOptions & SampleOptions => {
  const { quantize, keepFloat } = quantization.value;
  if (isCalibrated.value) return withChanges<QuantizeOptions>(quantization.value, { calibration: samples.value });
  return quantize ? withChanges<Chosen>({ quantize }, { keepFloat }) : {};
});
