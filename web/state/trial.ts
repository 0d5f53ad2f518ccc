// Trying the source and its result on one photo or array.
import { computed, effect, signal } from "@preact/signals";
import { tryOn } from "tensorferry";
import type { Files } from "../files/intake.ts";
import { isArrays, pngOf, readPhoto } from "../files/photos.ts";
import { comparingOptions, type Job, job, prepared } from "./conversion.ts";
import { addFiles, labels, modelName, samples } from "./files.ts";
import { original } from "./model.ts";
import { cArray } from "./output.ts";
import { task } from "./task.ts";

export const isTrying = signal(false);

/** Files that were given only to be tried. As samples they would change the calibration. */
const offered = signal<File[]>([]);
export const subjects = computed(() => [...offered.value, ...(samples.value?.values() ?? [])]);

/** A file, and which of the samples in it. */
export const choice = signal<{ file?: File; sample: number }>({ sample: 0 });
export const subject = computed(() => subjects.value.find((file) => file === choice.value.file) ?? subjects.value[0]);

effect(() => {
  modelName.value;
  isTrying.value = false;
  offered.value = [];
  choice.value = { sample: 0 };
});

/** Whatever is neither a picture nor arrays, such as labels, goes where any other drop does. */
export function offerFiles(files: Files): void {
  const isSubject = (file: File) => file.type.startsWith("image/") || /\.(np[yz]|png|jpe?g|webp)$/i.test(file.name);
  const tried = [...files.values()].filter(isSubject);
  const others = new Map([...files].filter(([, file]) => !isSubject(file)));
  if (others.size > 0 || tried.length === 0) addFiles(others);
  if (tried.length === 0) return;
  offered.value = [...tried, ...offered.value];
  choice.value = { file: tried[0], sample: 0 };
}

async function run(asked: Job, file: File, sample: number, signal: AbortSignal) {
  const photo = isArrays(file) ? undefined : await readPhoto(file);
  const data = photo ? await pngOf(photo, file.name) : file;
  signal.throwIfAborted();
  const { files } = await prepared(asked);
  if (!files || cArray.value) throw new Error("A C array or a file of more than 1 GB cannot be tried here.");
  return { photo, ...(await tryOn(asked.model.files, files, { ...comparingOptions(asked), data, sample, signal })) };
}

export const trial = task((signal) => {
  const file = subject.value;
  if (!isTrying.value || !job.value || !file) return undefined;
  return run(job.value, file, file === choice.value.file ? choice.value.sample : 0, signal);
});

function linesOf(text: string): string[] {
  return text.trimEnd().split(/\r?\n/);
}

export const givenLabels = task(() => labels.value?.text().then(linesOf));

/** The user's labels, or else those that the source holds, if they have a line for each class. */
export function labelsFor(classes: number): string[] | undefined {
  const packed = (original.value.value?.metadata ?? []).filter(({ key }) => /label/i.test(key));
  const lists = [givenLabels.value.value, trial.value.value?.labels, ...packed.map(({ text = "" }) => linesOf(text))];
  return lists.find((lines) => lines?.length === classes);
}
