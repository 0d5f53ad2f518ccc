// The options chosen for the open model, and what the converter says about it.
import { computed, effect, signal } from "@preact/signals";
import {
  type FormatOps,
  type Inspection,
  type InspectOptions,
  inspect,
  type ModelOptions,
  ops,
  type TargetFormat,
} from "tensorferry";
import { spellOption } from "./fields.ts";
import { type Model, model, modelName } from "./files.ts";
import { notYet, task } from "./task.ts";

type FormatOptions = Pick<ModelOptions, "opset" | "target" | "context">;

export const format = signal<TargetFormat>("tflite");
export const options = signal<ModelOptions>({});
/** Options that only one format understands. */
export const formatOptions = signal<Partial<Record<TargetFormat, FormatOptions>>>({});

effect(() => {
  modelName.value;
  options.value = {};
  formatOptions.value = {};
});

/** Asking for the formats also loads the converter, while the user looks for a file. */
export const loading = task(() => ops());
/** Every format that the converter knows. It is empty until that has loaded. */
export const formats = computed((): FormatOps[] =>
  (loading.value.value ?? []).toSorted((a, b) => a.title.localeCompare(b.title, "en")),
);
export const writtenFormats = computed(() => formats.value.filter(({ writes }) => writes));
export const chosenFormat = computed(() => formats.value.find(({ name }) => name === format.value));

export function titleOf(name: string): string {
  return formats.value.find((known) => known.name === name)?.title ?? name;
}

/** Whether a format takes an option that not all formats do. */
export function formatTakes(option: string, to = format.value): boolean {
  return formats.value.find(({ name }) => name === to)?.options.includes(option) ?? false;
}

export function inspectModel({ files, entry }: Model, settings: InspectOptions): Promise<Inspection> {
  return inspect(files, { ...settings, entry, spellOption });
}

function inspectWith(chosen: ModelOptions, signal: AbortSignal): Promise<Inspection> | undefined {
  return model.value && inspectModel(model.value, { ...chosen, signal });
}

const signature = computed(() => options.value.signature);

/** The model as it is in the file. */
export const original = task((signal) => inspectWith({ signature: signature.value }, signal));

/** As text, so that it changes only when a cut does. */
const cuts = computed(() => {
  const { inputs, outputs, bypass } = options.value;
  return (inputs ?? outputs ?? bypass) && JSON.stringify({ signature: signature.value, inputs, outputs, bypass });
});
const cut = task((signal) => (cuts.value ? inspectWith(JSON.parse(cuts.value), signal) : undefined));

/** The inputs and outputs that the cuts leave, with the shapes and names that the file gives them. */
export const ends = computed(() => cut.value.value ?? original.value.value);

/** The names of the dynamic axes that occur more than once among the inputs. */
export const sharedAxes = computed(() => {
  const named = (ends.value?.inputs ?? [])
    .flatMap(({ shape }) => shape ?? [])
    .filter((axis) => typeof axis === "string");
  return [...new Set(named.filter((axis, index) => named.indexOf(axis) < index))];
});

/** Whether it is known which options apply. */
export const isSettled = computed(() => !original.value.busy && !cut.value.busy && ends.value !== undefined);

/** What was chosen for an input or output that is now cut off waits until the cut is undone. */
const applicable = computed((): ModelOptions => {
  const { inputs = [], outputs = [] } = ends.value ?? {};
  const names = new Set([...inputs, ...outputs].map(({ name }) => name));
  const among = <Value>(known: Set<string>, byName: Record<string, Value> = {}) =>
    Object.fromEntries(Object.entries(byName).filter(([name]) => known.has(name)));
  const { inputShapes, dims, rename, ioLayout } = options.value;
  return withChanges(options.value, {
    inputShapes: among(names, inputShapes),
    dims: among(new Set(sharedAxes.value), dims),
    rename: among(names, rename),
    ioLayout: typeof ioLayout === "object" ? among(names, ioLayout) : ioLayout,
  });
});

/** A checkpoint has no graph of its own. For such a format it gets graphs whose sizes follow from `context`. */
export function fixesCache(to: TargetFormat): boolean {
  return original.value.value?.format === "huggingface" && formatTakes("context", to);
}

export function optionsFor(to: TargetFormat): ModelOptions {
  const { inputShapes, dims, ...unsized } = applicable.value;
  return { ...(fixesCache(to) ? unsized : applicable.value), ...formatOptions.value[to] };
}

const edited = task((signal) => {
  if (!model.value || Object.keys(options.value).every((key) => key === "signature")) return undefined;
  return isSettled.value ? inspectWith(applicable.value, signal) : notYet;
});

/** The model with its cuts and shapes. Options that the converter refuses leave the original on show. */
export const source = computed(() => edited.value.value ?? original.value.value);

/** Reads the model as `source` shows it, so that the indices of its nodes and values agree. */
export function inspectSource(settings: InspectOptions): Promise<Inspection> | undefined {
  const shown = edited.value.value ? applicable.value : { signature: signature.value };
  return model.value && inspectModel(model.value, { ...shown, ...settings });
}

/** Some formats give a tensor its scales. ONNX and TensorFlow have plain bytes, and ops that scale them. */
export const isQuantized = computed(() =>
  (original.value.value?.graphs ?? []).some(
    ({ nodes, values }) =>
      nodes.some(({ op }) => /quant/i.test(op)) ||
      values.some(({ quantization, constant, type }) => quantization || (constant && /^u?int[48]$/.test(type ?? ""))),
  ),
);

/** Beyond this size, work that reads all of the weights is done only when the user asks for it. */
export const isLarge = computed(() => (model.value?.bytes ?? 0) >= 300e6);

function isSet(value: unknown): boolean {
  if (value instanceof Map || value instanceof Blob) return true;
  return value instanceof Object ? Object.keys(value).length > 0 : Boolean(value);
}

/** Leaves out what is unset or empty, so that options say only what the user chose. */
export function withChanges<Options extends object>(before: Options | undefined, changes: Partial<Options>): Options {
  return Object.fromEntries(Object.entries({ ...before, ...changes }).filter(([, value]) => isSet(value))) as Options;
}

export function setOptions(changes: ModelOptions): void {
  options.value = withChanges(options.value, changes);
}

/** Sets or, given nothing, removes one entry of an option that maps names to values. */
export function setEntry(option: "inputShapes" | "dims" | "rename" | "ioLayout", name: string, value: unknown): void {
  const before = options.value[option];
  setOptions({
    [option]: withChanges<Record<string, unknown>>(typeof before === "object" ? before : {}, { [name]: value }),
  });
}

export function setFormatOptions(changes: FormatOptions): void {
  const to = format.value;
  formatOptions.value = { ...formatOptions.value, [to]: withChanges(formatOptions.value[to], changes) };
}

// A new file of the same name may lack the signature that was chosen, and the form shows only once it has been read.
effect(() => {
  if (original.value.error && signature.peek()) options.value = {};
});
