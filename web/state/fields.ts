// What the page calls each option of the API. The form takes its labels from here, and so do messages that name one.
import type { CallOptions, ConvertOptions, SpellOption, WayOut } from "tensorferry";

/** The text for each value. "" leaves the option out. */
export type Choices = Record<string, string>;

type ChoicesFor<Name extends "quantize" | "ioType"> = Record<NonNullable<ConvertOptions[Name]> | "", string>;

interface Field {
  label: string;
  choices?: Choices;
}

/** Every other option must have a field. */
type Fieldless = keyof CallOptions | "onProgress" | "outputName" | "verify" | "trace";

export const fields = {
  to: { label: "Convert to" },
  target: { label: "Device" },
  signature: { label: "Signature" },
  inputShapes: { label: "Dynamic axes" },
  dims: { label: "Dynamic axes" },
  inputs: { label: "Start the model here" },
  outputs: { label: "End the model here" },
  bypass: { label: "Bypass this node" },
  rename: { label: "Rename" },
  ioLayout: {
    label: "Image layout",
    choices: { "": "As in the source", nhwc: "Channels last (NHWC)", nchw: "Channels first (NCHW)" },
  },
  state: { label: "Variables", choices: { "": "Keep", expose: "As inputs and outputs", reset: "Afresh at each run" } },
  context: { label: "Context length" },
  workers: { label: "Threads" },
  opset: { label: "Opset" },
  dequantize: { label: "Dequantize to float" },
  allow: { label: "Compute 64-bit numbers in", choices: { "": "64 bits, or refuse", "32-bit": "32 bits, on trust" } },
  quantize: {
    label: "Quantize",
    choices: {
      "": "No",
      fp16: "Weights to float16",
      weights: "Weights to int8",
      dynamic: "Dynamic-range int8",
      int4: "Weights to int4",
      int8: "Everything to int8",
      int16: "Activations to int16",
    } satisfies ChoicesFor<"quantize">,
  },
  blockSize: { label: "Block size", choices: { 32: "32", 64: "64", 128: "128", 256: "256" } },
  ioType: {
    label: "Inputs and outputs",
    choices: {
      "": "Default",
      float32: "float32",
      int8: "int8",
      uint8: "uint8",
      int32: "int32 for int64",
    } satisfies ChoicesFor<"ioType">,
  },
  maxError: { label: "Largest error" },
  keepFloat: { label: "Keep it float" },
  calibration: { label: "Samples" },
  data: { label: "Samples" },
  mean: { label: "Mean" },
  std: { label: "Std" },
  normalize: { label: "The model does this itself" },
  labels: { label: "Labels in the file" },
} satisfies Record<Exclude<keyof ConvertOptions, Fieldless>, Field>;

export type Option = keyof typeof fields;

export function fieldOf(option: string): Field | undefined {
  return Object.hasOwn(fields, option) ? fields[option as Option] : undefined;
}

/** Such as “Image layout: Channels last (NHWC)”. */
export function describeWayOut({ option, value }: WayOut): string {
  const { label = option, choices } = fieldOf(option) ?? {};
  if (value === undefined) return `“${label}”`;
  const values = value instanceof Object && !Array.isArray(value) ? Object.keys(value) : [value].flat();
  return `“${label}: ${values.map((one) => choices?.[String(one)] ?? one).join(", ")}”`;
}

// The API gives messages as strings, so an option crosses as JSON between two marks that no model can foresee.
const mark = `[${crypto.getRandomValues(new Uint32Array(2)).join("")}]`;

export const spellOption: SpellOption = (wayOut) => mark + JSON.stringify(wayOut) + mark;

/** The words and the options of a message that `spellOption` spelled. */
export function partsOf(message: string): (string | WayOut)[] {
  return message.split(mark).map((part, index) => (index % 2 === 0 ? part : JSON.parse(part)));
}
