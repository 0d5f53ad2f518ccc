// The model that is open, the options chosen for it, and what the converter says about both.
import { batch, computed, type ReadonlySignal, signal } from "@preact/signals";
import {
  type FormatOps,
  type Inspection,
  type InspectOptions,
  inspect,
  type ModelOptions,
  ops,
  type TargetFormat,
  TensorferryError,
} from "tensorferry";
import { areSamples, baseName, commonFolder, type Files, isZip } from "../files/intake.ts";
import { spellOption } from "./fields.ts";
import { type Outcome, task } from "./task.ts";

export interface Model {
  /** The file or folder as the command line would name it. */
  name: string;
  files: Files;
  /** Which file is the model, if the user had to choose. */
  entry?: string;
}

export const model = signal<Model | undefined>(undefined);
export const intakeError = signal<Error | undefined>(undefined);
export const format = signal<TargetFormat>("tflite");
export const options = signal<ModelOptions>({});
/** Options that only one format understands. */
export const formatOptions = signal<Partial<Record<TargetFormat, Pick<ModelOptions, "opset" | "target">>>>({});

/** The user's own inputs, which serve both calibration and verification. */
export const samples = signal<Files | undefined>(undefined);

/** Every format that the converter knows. It is empty until that has loaded. */
export const formats = signal<FormatOps[]>([]);
export const writtenFormats = computed(() => formats.value.filter(({ writes }) => writes));
export const chosenFormat = computed(() => formats.value.find(({ name }) => name === format.value));

export function titleOf(name: string): string {
  return formats.value.find((known) => known.name === name)?.title ?? name;
}

/** Whether the chosen format takes an option that not all formats do. */
export function formatTakes(option: "opset" | "labels"): boolean {
  return chosenFormat.value?.options.includes(option) ?? false;
}

export function optionsFor(to: TargetFormat): ModelOptions {
  return { ...options.value, ...formatOptions.value[to] };
}

function inspection(settings: () => InspectOptions | undefined) {
  return task<Inspection>((signal) => {
    const chosen = settings();
    if (!model.value || !chosen) return undefined;
    return inspect(model.value.files, { ...chosen, entry: model.value.entry, signal, spellOption });
  });
}

const signature = computed(() => options.value.signature);
const isEdited = computed(() => Object.keys(options.value).some((key) => key !== "signature"));

/** The model as it is in the file. */
export const original = inspection(() => ({ signature: signature.value }));
const edited = inspection(() => (isEdited.value ? options.value : undefined));

/** The model with its cuts and shapes. Options that the converter refuses leave the original on show. */
export const source = computed(() => edited.value.value ?? original.value.value);

export const isQuantized = computed(() => {
  const values = original.value.value?.graphs.flatMap((graph) => graph.values) ?? [];
  return values.some(({ quantization }) => quantization);
});

const isReadable = computed(() => !original.value.busy && original.value.value !== undefined);

/** Whether it converts to each format. Asked once the model is known to be readable. */
export const verdicts = signal(new Map<TargetFormat, ReadonlySignal<Outcome<Inspection>>>());

export const verdict = computed(() => verdicts.value.get(format.value)?.value);

/** Asking for the formats also loads the converter, while the user looks for a file. */
const loading = ops().then((known) => {
  const verdictOn = (to: TargetFormat) => inspection(() => (isReadable.value ? { ...optionsFor(to), to } : undefined));
  formats.value = known;
  verdicts.value = new Map(writtenFormats.value.map(({ name }) => [name, verdictOn(name)]));
});
loading.catch((error: Error) => {
  intakeError.value = error;
});

/** The devices that the chosen format can be fitted to, by the names of their profiles. */
export const profiles = computed(() => chosenFormat.value?.profiles ?? {});

/** Whether it converts for each of those. */
export const profileVerdicts = task((signal) => {
  if (!isReadable.value || !model.value) return undefined;
  const { files, entry } = model.value;
  const verdictFor = async (profile: string) =>
    [profile, await inspect(files, { ...options.value, to: format.value, target: profile, entry, signal })] as const;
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
  const waysOut = error instanceof TensorferryError ? error.waysOut : [];
  return waysOut.filter(({ option }) => option === "entry").map(({ value }) => String(value));
});

export function chooseCandidate(candidate: string): void {
  if (!model.value) return;
  const { name, files } = model.value;
  const entry = isZip(files) ? `${name}/${candidate}` : candidate;
  setModel({ name: entry, files, entry });
}

function isSet(value: unknown): boolean {
  if (value instanceof Map) return true;
  return value instanceof Object ? Object.keys(value).length > 0 : Boolean(value);
}

/** Leaves out what is unset or empty, so that options say only what the user chose. */
export function withChanges<Options extends object>(before: Options | undefined, changes: Partial<Options>): Options {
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
  if (paths.length > 1 && folder) return { name: baseName(folder.slice(0, -1)), files };
  const names = [...files.keys()];
  const main = names.find((name) => formats.value.some(({ extension }) => name.toLowerCase().endsWith(extension)));
  return { name: main ?? names[0] ?? "model", files };
}

/** Files that hold the companion which was asked for join the open model. Any others replace it. */
function modelAfter(files: Files): Model {
  const wanted = missingFile.value;
  const found = wanted && [...files.keys()].find((path) => baseName(path) === baseName(wanted));
  if (!wanted || !found || !model.value) return modelOf(files);
  const [from, to] = [commonFolder([found]), commonFolder([wanted])];
  const beside = [...files].filter(([path]) => path.startsWith(from));
  const moved = beside.map(([path, content]) => [to + path.slice(from.length), content] as const);
  const { name, files: known, entry = isZip(known) ? name : undefined } = model.value;
  return { name, entry, files: new Map([...known, ...moved]) };
}

/** A zip is taken for samples if the converter finds no model in it. */
async function holdsSamples(files: Files): Promise<boolean> {
  if (!isZip(files)) return areSamples(files);
  return inspect(files).then(
    () => false,
    (error: TensorferryError) => error.code === "unknown-format",
  );
}

export async function openFiles(arriving: Files | Promise<Files>): Promise<void> {
  try {
    const [files] = await Promise.all([arriving, loading]);
    if (files.size === 0) throw new Error("there are no files in what was chosen");
    if (source.value && (await holdsSamples(files))) samples.value = files;
    else setModel(modelAfter(files));
  } catch (error) {
    setModel(undefined);
    intakeError.value = error as Error;
  }
}
