// The conversion that the user asked for, and its result.
import { computed, effect, signal } from "@preact/signals";
import { convert, inspect, type Progress, type Report, verify } from "tensorferry";
import { download, type Saved } from "../files/download.ts";
import { format, type Model, model, modelExtension, options, optionsFor, samples } from "./model.ts";
import { pixelScale, quantizeOptions } from "./quantization.ts";
import { task } from "./task.ts";

export interface Converted extends Saved {
  report: Report;
  seconds: number;
}

export const outputName = computed(() => {
  const stem = (model.value?.name ?? "").replace(modelExtension, "");
  const name = `${stem}.${format.value}`;
  return name === model.value?.name ? `${stem}.converted.${format.value}` : name;
});

const settings = computed(() => ({
  ...optionsFor(format.value),
  ...quantizeOptions.value,
  to: format.value,
  outputName: outputName.value,
}));

/** Set by the button. Any change to the model or its options withdraws it, and with it the result. */
const request = signal<{ model: Model; settings: typeof settings.value } | undefined>(undefined);
export const progress = signal<Progress | undefined>(undefined);

effect(() => {
  if (request.value?.model !== model.value || request.value?.settings !== settings.value) cancelConversion();
});

export function startConversion(): void {
  cancelConversion();
  if (model.value) request.value = { model: model.value, settings: settings.value };
}

export function cancelConversion(): void {
  request.value = undefined;
}

async function run({ model, settings }: NonNullable<typeof request.value>, signal: AbortSignal): Promise<Converted> {
  const start = performance.now();
  const onProgress = (now: Progress) => {
    progress.value = now;
  };
  const result = await convert(model.files, { ...settings, entry: model.entry, signal, onProgress });
  const saved = await download(result.files).finally(() => result.close());
  return { ...saved, report: result.report, seconds: (performance.now() - start) / 1000 };
}

export const conversion = task((signal) => request.value && run(request.value, signal));

/** The written file, read back, so that the graph on show is the one that was saved. */
export const result = task((signal) => {
  const { files, report } = conversion.value.value ?? {};
  return files && inspect(files, { entry: report?.files[0]?.name, signal });
});

/** The result that the user asked to have verified. */
export const toVerify = signal<Converted | undefined>(undefined);

export const verification = task((signal) => {
  const converted = conversion.value.value;
  if (!model.value || !converted?.files || toVerify.value !== converted) return undefined;
  const { files, entry } = model.value;
  return verify(files, converted.files, { ...options.value, ...pixelScale.value, data: samples.value, entry, signal });
});
