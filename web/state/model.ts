// The model that is open, the options chosen for it, and what the converter says about both.
import { batch, computed, signal } from "@preact/signals";
import {
  type Inspection,
  type InspectOptions,
  inspect,
  type ModelOptions,
  ops,
  type TargetFormat,
  TensorferryError,
  targetFormats,
} from "tensorferry";
import { areSamples, baseName, commonFolder, type Files } from "../files/intake.ts";
import { task } from "./task.ts";

export interface Model {
  /** The file or folder as the command line would name it. */
  name: string;
  files: Files;
  /** Which file is the model, if the user had to choose. */
  entry?: string;
}

export const modelExtension = /\.(onnx|tflite|ms|circle|pb|pbtxt|json|prototxt)$/i;

export const model = signal<Model | undefined>(undefined);
export const intakeError = signal<Error | undefined>(undefined);
export const format = signal<TargetFormat>("tflite");
export const options = signal<ModelOptions>({});
/** Options that only one format understands. */
export const formatOptions = signal<Partial<Record<TargetFormat, Pick<ModelOptions, "opset" | "target">>>>({});

/** The user's own inputs, which serve both calibration and verification. */
export const samples = signal<Files | undefined>(undefined);

/** Asking also loads the converter, while the user looks for a file. */
export const formats = task(() => ops());

export function titleOf(name: string): string {
  return formats.value.value?.find((known) => known.name === name)?.title ?? name;
}

export function optionsFor(to: TargetFormat): ModelOptions {
  return { ...options.value, ...formatOptions.value[to] };
}

function inspection(settings: () => InspectOptions | undefined) {
  return task<Inspection>((signal) => {
    const chosen = settings();
    return model.value && chosen && inspect(model.value.files, { ...chosen, entry: model.value.entry, signal });
  });
}

const signature = computed(() => options.value.signature);
const isEdited = computed(() => Object.keys(options.value).some((key) => key !== "signature"));

/** The model as it is in the file. */
export const original = inspection(() => ({ signature: signature.value }));
const edited = inspection(() => (isEdited.value ? options.value : undefined));

/** The model with its cuts and shapes. Options that the converter refuses leave the original on show. */
export const source = computed(() => edited.value.value ?? original.value.value);

const isReadable = computed(() => !original.value.busy && original.value.value !== undefined);

/** Whether it converts to each format. Asked once the model is known to be readable. */
export const verdicts = new Map(
  targetFormats.map((to) => [to, inspection(() => (isReadable.value ? { ...optionsFor(to), to } : undefined))]),
);

export const verdict = computed(() => verdicts.get(format.value)?.value);

/** The devices that the chosen format can be fitted to, by the names of their profiles. */
export const profiles = computed(() => formats.value.value?.find(({ name }) => name === format.value)?.profiles ?? {});

/** Whether it converts for each of those. */
export const profileVerdicts = task((signal) => {
  if (!isReadable.value || !model.value) return undefined;
  const { files, entry } = model.value;
  const verdictFor = async (target: string) =>
    [target, await inspect(files, { ...options.value, target, entry, signal })] as const;
  return Promise.all(Object.keys(profiles.value).map(verdictFor)).then((found) => new Map(found));
});

export function setFormatOptions(changes: Pick<ModelOptions, "opset" | "target">): void {
  const to = format.value;
  formatOptions.value = { ...formatOptions.value, [to]: withChanges(formatOptions.value[to], changes) };
}

export const missingFile = computed(() => {
  const { error } = original.value;
  return error instanceof TensorferryError && error.code === "missing-file" ? error.missingFile : undefined;
});

/** The files to choose from, if there are several models among them. */
export const candidates = computed(() => {
  const { error } = original.value;
  const isAmbiguous = error instanceof TensorferryError && error.code === "usage";
  return isAmbiguous ? [...(model.value?.files.keys() ?? [])].filter((name) => modelExtension.test(name)) : [];
});

/** Leaves out what is unset or empty, so that options say only what the user chose. */
export function withChanges<Options extends object>(before: Options | undefined, changes: Partial<Options>): Options {
  const isSet = (value: unknown) =>
    value instanceof Object ? value instanceof Map || Object.keys(value).length > 0 : Boolean(value);
  return Object.fromEntries(Object.entries({ ...before, ...changes }).filter(([, value]) => isSet(value))) as Options;
}

export function setOptions(changes: ModelOptions): void {
  options.value = withChanges(options.value, changes);
}

export function setModel(next: Model | undefined): void {
  // Closing first clears everything that was known about the model before.
  model.value = undefined;
  batch(() => {
    intakeError.value = undefined;
    options.value = {};
    formatOptions.value = {};
    samples.value = undefined;
    model.value = next;
  });
}

function modelOf(given: Files): Model {
  const paths = [...given.keys()];
  const folder = commonFolder(paths);
  const files = new Map([...given].map(([path, content]) => [path.slice(folder.length), content]));
  const main = [...files.keys()].find((name) => paths.length === 1 || modelExtension.test(name));
  return { name: (paths.length > 1 && baseName(folder.slice(0, -1))) || main || "model", files };
}

/** Files that hold the companion which was asked for join the open model. Any others replace it. */
function modelAfter(files: Files): Model {
  const wanted = missingFile.value;
  const found = wanted && [...files.keys()].find((path) => baseName(path) === baseName(wanted));
  if (!wanted || !found || !model.value) return modelOf(files);
  const [from, to] = [commonFolder([found]), commonFolder([wanted])];
  const beside = [...files].filter(([path]) => path.startsWith(from));
  const moved = beside.map(([path, content]) => [to + path.slice(from.length), content] as const);
  return { ...model.value, files: new Map([...model.value.files, ...moved]) };
}

export async function openFiles(arriving: Promise<Files>): Promise<void> {
  try {
    const files = await arriving;
    if (files.size === 0) throw new Error("there are no files in what was chosen");
    if (source.value && areSamples(files)) samples.value = files;
    else setModel(modelAfter(files));
  } catch (error) {
    setModel(undefined);
    intakeError.value = error as Error;
  }
}
