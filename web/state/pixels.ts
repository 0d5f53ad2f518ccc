// What the pixels of an image input become: (pixel - mean) / std.
import { computed, effect, signal } from "@preact/signals";
import type { SampleOptions } from "tensorferry";
import { modelName } from "./files.ts";
import { withChanges } from "./model.ts";

type PixelScale = Pick<SampleOptions, "mean" | "std" | "normalize">;

export const pixelScale = signal<PixelScale>({});

effect(() => {
  modelName.value;
  pixelScale.value = {};
});

export function setPixelScale(changes: PixelScale): void {
  pixelScale.value = withChanges(pixelScale.value, changes);
}

export const normalizations: Record<string, PixelScale> = {
  "Not given": { mean: undefined, std: undefined },
  "0 to 1": { mean: [0], std: [255] },
  "−1 to 1": { mean: [127.5], std: [127.5] },
  "0 to 255": { mean: [0], std: [1] },
  ImageNet: { mean: [123.675, 116.28, 103.53], std: [58.395, 57.12, 57.375] },
  CLIP: { mean: [122.771, 116.746, 104.094], std: [68.501, 66.632, 70.323] },
};

/** The name of the normalization that the numbers spell, if they spell one. */
export const normalization = computed(() => {
  const spelled = ({ mean, std }: PixelScale) => `${mean} ${std}`;
  return Object.entries(normalizations).find(([, scale]) => spelled(scale) === spelled(pixelScale.value))?.[0];
});

function isOnUnitScale(numbers: readonly number[] = []): boolean {
  return numbers.every((number) => number >= 0 && number <= 1) && numbers.some((number) => number > 0 && number < 1);
}

/** PyTorch's recipes give a mean and a std for pixels from 0 to 1. These are the same for pixels up to 255. */
export const rescaled = computed((): PixelScale | undefined => {
  const { mean, std = [1] } = pixelScale.value;
  if (!isOnUnitScale(mean) && !isOnUnitScale(std)) return undefined;
  const scaled = (numbers: readonly number[]) =>
    numbers.every((number) => number <= 1) ? numbers.map((number) => Number((255 * number).toFixed(3))) : numbers;
  return { mean: mean && scaled(mean), std: scaled(std) };
});
