// The one place that holds what the user has given.
import { batch, computed, signal } from "@preact/signals";
import { remember } from "../files/freshness.ts";
import { type Bundle, type Holdings, nothing, withEntry, withFiles, without } from "../files/holdings.ts";
import type { Files } from "../files/intake.ts";
import { stemOf } from "../files/paths.ts";

export interface Model {
  /** The file or folder as the command line would name it. */
  entry: string;
  stem: string;
  files: Files;
  /** Those of the files that it is read from. */
  parts: Files;
  bytes: number;
}

export const holdings = signal(nothing);
/** Set once the model has every file that it cannot be read without. */
export const model = signal<Model | undefined>(undefined);
/** The options belong to the model of this name, and outlast a change of its files. */
export const modelName = computed(() => holdings.value.bundle?.model?.entry);

const heldSamples = computed(() => holdings.value.samples);
/** The user's own inputs, for calibrating, verifying and trying. */
export const samples = computed(() => (heldSamples.value.size > 0 ? heldSamples.value : undefined));
export const labels = computed(() => holdings.value.labels);

export function bytesOf(files: Files): number {
  return [...files.values()].reduce((sum, { size }) => sum + size, 0);
}

function modelIn(bundle: Bundle | undefined): Model | undefined {
  if (!bundle?.model || bundle.problem || bundle.model.missing.length > 0) return undefined;
  const { files, model } = bundle;
  const parts = new Map([...files].filter(([path]) => model.files.includes(path)));
  remember(parts);
  return { entry: model.entry, stem: stemOf(model.entry, parts.keys()), files, parts, bytes: bytesOf(parts) };
}

function hold(next: Holdings): void {
  const isSameModel = next.bundle === holdings.value.bundle;
  // Closing first clears all that was known about the model before.
  if (!isSameModel) model.value = undefined;
  batch(() => {
    holdings.value = next;
    if (!isSameModel) model.value = modelIn(next.bundle);
  });
}

export const pendingChanges = signal(0);
let lastChange = Promise.resolve();

/** Changes are made in the order in which they were asked for. One that fails loses nothing. */
function change(make: (before: Holdings) => Holdings | Promise<Holdings>): void {
  pendingChanges.value++;
  lastChange = lastChange.then(async () => {
    const before = { ...holdings.value, remark: undefined, failure: undefined };
    try {
      hold(await make(before));
    } catch (error) {
      hold({ ...before, failure: error as Error });
    }
    pendingChanges.value--;
  });
}

export function addFiles(arriving: Files | Promise<Files>): void {
  change(async (before) => withFiles(before, await arriving));
}

export function removeFiles(files: Iterable<File>): void {
  change((before) => without(before, files));
}

export function chooseModel(entry: string): void {
  change((before) => withEntry(before, entry));
}

export function chooseLabels(file: File): void {
  change(async (before) => ({ ...(await without(before, [file])), labels: file }));
}

export function removeEverything(): void {
  change(() => nothing);
}
