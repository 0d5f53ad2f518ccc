// The conversion that the user asked for, and its result.
import { computed, effect, signal } from "@preact/signals";
import { convert, inspect, type Progress, type Report, verify } from "tensorferry";
import { prepareDownload, type Saved } from "../files/download.ts";
import { baseName } from "../files/intake.ts";
import { spellOption } from "./fields.ts";
import { chosenFormat, format, model, options, optionsFor, samples } from "./model.ts";
import { isCArray, isCalibrated, outputOptions, pixelScale } from "./output.ts";
import { task } from "./task.ts";

export interface Converted extends Saved {
  report: Report;
  seconds: number;
}

/** The model's name without its folder, and for a file without its extension. */
const stem = computed(() => {
  const { name = "", files } = model.value ?? {};
  const isFile = files?.has(name) || name.includes("/");
  return isFile ? baseName(name).replace(/\.\w+$/, "") : name;
});

export const outputName = computed(() => {
  const isSourceCode = isCArray.value && optionsFor(format.value).target !== undefined;
  const extension = isSourceCode ? ".cc" : chosenFormat.value?.extension;
  const name = stem.value + extension;
  return name === model.value?.name ? `${stem.value}.converted${extension}` : name;
});

/** A conversion that can be asked for. It is another object whenever the model or an option changes. */
const job = computed(() => {
  const settings = {
    ...optionsFor(format.value),
    ...outputOptions.value,
    to: format.value,
    outputName: outputName.value,
  };
  return model.value && { model: model.value, settings };
});
type Job = NonNullable<typeof job.value>;

/** Set by the button. Any change to the model or its options withdraws it, and with it the result. */
const request = signal<Job | undefined>(undefined);
export const progress = signal<Progress | undefined>(undefined);

effect(() => {
  if (request.value !== job.value) request.value = undefined;
});

export function startConversion(): void {
  request.value = undefined;
  request.value = job.value;
}

export function cancelConversion(): void {
  ahead?.controller.abort();
  ahead = undefined;
  request.value = undefined;
}

async function prepare({ model, settings }: Job, signal: AbortSignal) {
  const onProgress = (now: Progress) => {
    progress.value = now;
  };
  const result = await convert(model.files, { ...settings, entry: model.entry, signal, onProgress, spellOption });
  const download = await prepareDownload(result.files);
  // A download that streams reads on until the signal ends it.
  if (download.files) result.close();
  return { ...download, report: result.report };
}

/** Below this size, converting costs little enough to do it before the click. */
const mostBytesAhead = 300e6;
let ahead: { job: Job; controller: AbortController; work: ReturnType<typeof prepare> } | undefined;

effect(() => {
  const bytes = [...(model.value?.files.values() ?? [])].reduce((sum, { size }) => sum + size, 0);
  ahead = undefined;
  if (!job.value || bytes >= mostBytesAhead || isCalibrated.value) return undefined;
  const controller = new AbortController();
  ahead = { job: job.value, controller, work: prepare(job.value, controller.signal) };
  ahead.work.catch(() => {}); // a failure is shown after the click
  return () => controller.abort();
});

async function run(asked: Job, signal: AbortSignal): Promise<Converted> {
  const started = performance.now();
  const { start, ...converted } = await (ahead?.job === asked ? ahead.work : prepare(asked, signal));
  signal.throwIfAborted();
  await start();
  return { ...converted, seconds: (performance.now() - started) / 1000 };
}

export const conversion = task((signal) => request.value && run(request.value, signal));

/** The files of the result, unless they are C source or were too large to keep. */
export const resultFiles = computed(() => {
  const converted = conversion.value.value;
  return converted?.name.endsWith(".cc") ? undefined : converted?.files;
});

/** The written file, read back, so that the graph on show is the one that was saved. */
export const result = task((signal) => {
  const entry = conversion.value.value?.report.files[0]?.name;
  return resultFiles.value && inspect(resultFiles.value, { entry, signal, spellOption });
});

/** The result that the user asked to have verified. */
export const toVerify = signal<Converted | undefined>(undefined);

export const verification = task((signal) => {
  const converted = conversion.value.value;
  if (!model.value || !converted?.files || toVerify.value !== converted) return undefined;
  const { files, entry } = model.value;
  return verify(files, converted.files, {
    ...options.value,
    ...pixelScale.value,
    data: samples.value,
    entry,
    signal,
    spellOption,
  });
});
