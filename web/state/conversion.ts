// The conversion that the user asked for, and its result.
import { computed, effect, signal } from "@preact/signals";
import {
  type Conversion,
  convert,
  type Inspection,
  type InspectOptions,
  inspect,
  type Progress,
  type Report,
  type TargetFormat,
  verify,
} from "tensorferry";
import { prepareDownload, type Saved } from "../files/download.ts";
import { failIfChanged } from "../files/freshness.ts";
import { baseName } from "../files/paths.ts";
import { complaints } from "./complaints.ts";
import { spellOption } from "./fields.ts";
import { model, samples } from "./files.ts";
import { chosenFormat, format, isLarge, isSettled } from "./model.ts";
import { cArray, isCalibrated, settingsFor } from "./output.ts";
import { rescaled } from "./pixels.ts";
import { task } from "./task.ts";

export interface Converted extends Saved {
  report: Report;
  seconds: number;
}

export const outputName = computed(() => {
  const { stem, entry = "" } = model.value ?? {};
  const extension = cArray.value || chosenFormat.value?.extension;
  return `${stem}${extension}` === baseName(entry) ? `${stem}.converted${extension}` : `${stem}${extension}`;
});

/** What the user must put right before the converter can be asked. */
export const obstacle = computed(() => {
  const [[label, complaint] = []] = complaints.value;
  if (complaint) return `“${label}” ${complaint}.`;
  if (rescaled.value)
    return `${spellOption({ option: "mean" })} and ${spellOption({ option: "std" })} must be for pixels from 0 to 255.`;
  if (isCalibrated.value && !samples.value) return `Calibration needs ${spellOption({ option: "calibration" })}.`;
  return undefined;
});

/** A conversion that can be asked for. It is another object whenever the model or an option changes. */
export const job = computed(() => {
  if (!model.value || !isSettled.value || obstacle.value) return undefined;
  const calibration = isCalibrated.value ? samples.value : undefined;
  return { model: model.value, settings: { ...settingsFor(format.value), calibration, outputName: outputName.value } };
});
export type Job = NonNullable<typeof job.value>;

/** Set by the button. Any change to the model or its options withdraws it, and with it the result. */
const request = signal<Job | undefined>(undefined);
export const progress = signal<Progress | undefined>(undefined);
export const wasCancelled = signal(false);

function plan({ model, settings }: Job, signal: AbortSignal): Promise<Conversion> {
  const onProgress = (now: Progress) => {
    progress.value = now;
  };
  return convert(model.files, { ...settings, entry: model.entry, signal, onProgress, spellOption });
}

async function prepare(result: Conversion) {
  const download = await prepareDownload(result.files);
  // A download that streams reads on until the signal ends it.
  if (download.files) result.close();
  return { ...download, report: result.report };
}

let latest:
  | { job: Job; controller: AbortController; planned: Promise<Conversion>; work: ReturnType<typeof prepare> }
  | undefined;

function discardPrepared(): void {
  latest?.controller.abort();
  latest = undefined;
}

/** Converts once for each job, however often its result is tried or saved. A failure is not kept. */
export function prepared(asked: Job): ReturnType<typeof prepare> {
  if (latest?.job === asked) return latest.work;
  discardPrepared();
  const controller = new AbortController();
  const planned = plan(asked, controller.signal);
  const work = planned.then(prepare);
  latest = { job: asked, controller, planned, work };
  work.catch(() => latest?.work === work && discardPrepared());
  return work;
}

/** Of the conversion to this format that was started ahead, if there is one and it succeeds. */
export async function reportAhead(to: TargetFormat | undefined): Promise<Report | undefined> {
  await Promise.resolve(); // until every effect of a change has run
  if (!latest || latest.job.settings.to !== to) return undefined;
  return (await latest.planned.catch(() => undefined))?.report;
}

/** A result that streams is written only now. */
let saving: Promise<Converted> | undefined;

/** Settles once no conversion is under way. */
export async function afterConverting(): Promise<void> {
  const [work, save] = [latest?.work, saving];
  await Promise.allSettled([work, save]);
  if (work !== latest?.work || save !== saving) await afterConverting();
}

// A small model is converted ahead, so that the click only saves it.
effect(() => {
  const asked = job.value;
  request.value = undefined;
  wasCancelled.value = false;
  if (asked && !isLarge.peek() && !asked.settings.calibration) prepared(asked);
  return discardPrepared;
});

export function startConversion(): void {
  wasCancelled.value = false;
  request.value = undefined;
  request.value = job.value;
}

export function cancelConversion(): void {
  request.value = undefined;
  wasCancelled.value = true;
  discardPrepared();
}

async function run(asked: Job, signal: AbortSignal): Promise<Converted> {
  const started = performance.now();
  const { start, ...converted } = await prepared(asked).finally(
    () => signal.aborted || failIfChanged(asked.model.parts),
  );
  signal.throwIfAborted();
  await start();
  return { ...converted, seconds: (performance.now() - started) / 1000 };
}

export const conversion = task((signal) => {
  saving = request.value && run(request.value, signal);
  return saving;
});

/** The options with which a source is read again, to be held against its result. */
export function comparingOptions({ model, settings }: Job) {
  const { labels, outputName, ...reading } = settings;
  return { ...reading, entry: model.entry, spellOption };
}

/** The files of the result, unless they are C source or were too large to keep. */
export const resultFiles = computed(() => (cArray.value ? undefined : conversion.value.value?.files));

export function inspectResult(settings: InspectOptions): Promise<Inspection> | undefined {
  const entry = conversion.value.value?.report.files[0]?.name;
  return resultFiles.value && inspect(resultFiles.value, { ...settings, entry, spellOption });
}

/** The written file, read back, so that the graph on show is the one that was saved. */
export const result = task((signal) => inspectResult({ signal }));

/** The result that the user asked to have verified. */
export const toVerify = signal<Converted | undefined>(undefined);

export const verificationProgress = signal<Progress | undefined>(undefined);

export const verification = task((signal) => {
  verificationProgress.value = undefined;
  const converted = conversion.value.value;
  const asked = request.value;
  if (!asked || !converted?.files || toVerify.value !== converted) return undefined;
  const onProgress = (now: Progress) => {
    verificationProgress.value = now;
  };
  return verify(asked.model.files, converted.files, {
    ...comparingOptions(asked),
    data: asked.settings.calibration ? undefined : samples.value,
    signal,
    onProgress,
  });
});
