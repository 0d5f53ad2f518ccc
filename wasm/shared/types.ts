// The shapes of options and results. The core checks options and writes results: see src/api/api.h.
import type { targetFormats } from "./written-formats.ts";

/** The name of a format that can be written. */
export type TargetFormat = (typeof targetFormats)[number];

export type Layout = "nhwc" | "nchw";

export type FileContent = Blob | Uint8Array | ArrayBuffer;

/** A model in memory: one file, or several by their paths within the model's folder. */
export type ModelFiles =
  FileContent | Iterable<File> | ReadonlyMap<string, FileContent> | Readonly<Record<string, FileContent>>;

export type TypedArray =
  | Float32Array
  | Float64Array
  | Int8Array
  | Int16Array
  | Int32Array
  | BigInt64Array
  | Uint8Array
  | Uint8ClampedArray
  | Uint16Array
  | Uint32Array
  | BigUint64Array;

/** A bare array takes the input's shape. A Uint8Array needs a shape, since alone it is a file's content. */
export type SampleArray =
  | Exclude<TypedArray, Uint8Array>
  | { data: TypedArray; shape: readonly number[] }
  | { data: TypedArray; dims: readonly number[] };

/** The only input, or each input by its name. Like a NumPy file, it may hold several samples. */
export type ArraySample = SampleArray | Readonly<Record<string, SampleArray>>;

export interface Progress {
  /**
   * The graph is converted first. Quantizing with samples, and verifying, then go through the stages in between, some
   * of them several times. Weights are copied only while the output is written.
   */
  stage: "converting" | "balancing" | "calibrating" | "measuring" | "ranking" | "verifying" | "writing";
  /** Bytes while writing, and otherwise runs of the model. Both are 0 while converting. */
  done: number;
  total: number;
  /** Of a stage that runs the model, once a run has ended. */
  secondsLeft?: number;
}

/** An option that a message asks to give or to change, perhaps with the value to give it. */
export interface WayOut {
  option: string;
  value?: unknown;
}

export type SpellOption = (wayOut: WayOut) => string;

export interface CallOptions {
  /** How errors and warnings name an option, for an app that has its own words for them. */
  spellOption?: SpellOption;
  /** Which file of a set, a folder or a zip is the model. By default it is found by content. */
  entry?: string;
  signal?: AbortSignal;
}

export interface ModelOptions {
  /** `null` leaves an axis dynamic. The name `""` stands for the only input. */
  inputShapes?: Record<string, readonly (number | null)[]>;
  /** Fixes named axes everywhere. */
  dims?: Record<string, number>;
  /** Tensors at which to cut the graph. */
  inputs?: readonly string[];
  outputs?: readonly string[];
  /** Nodes to remove; each one's first input goes to its output's users. */
  bypass?: readonly string[];
  /** New names for inputs and outputs. */
  rename?: Record<string, string>;
  /** Reorders all image inputs and outputs, or those named. */
  ioLayout?: Layout | Record<string, Layout>;
  /** For a model with several signatures. */
  signature?: string;
  /** The tokens that a chat model's cache holds, in a format where its size is fixed. By default up to 4096. */
  context?: number;
  /** Variables become extra inputs and outputs, or start afresh at each run. */
  state?: "expose" | "reset";
  /** The opset to write, for a format that has them. */
  opset?: number;
  /** A profile of what the device accepts, such as `gpu`, `micro`, `harmonyos` or `ort-web`. `ops` lists them. */
  target?: string;
  /** Turns a quantized model into a float one. */
  dequantize?: boolean;
  /** `32-bit` vouches that int32 and float32 do for your data, where the runtime lacks a 64-bit kernel. */
  allow?: readonly "32-bit"[];
  /** Prints each rule that fires, and the graph after each pass, to the console's errors. */
  trace?: boolean;
}

/** Samples are .npy or .npz files, or PNG and JPEG images. They are given as a model is, or as typed arrays. */
export interface SampleOptions<Files = ModelFiles> {
  /** The samples to verify with. By default they are some of the calibration's, or else noise. */
  data?: Files | ArraySample | readonly ArraySample[];
  /** The error that verifying allows. `int8` and `int16` leave out as many layers as it takes to stay within it. */
  maxError?: number;
  /** An image's pixels, from 0 to 255, become (pixel - mean) / std. Each has one number, or one for each channel. */
  mean?: readonly number[];
  std?: readonly number[];
  /** The model applies `mean` and `std` itself, and so takes plain pixels. */
  normalize?: boolean;
  /** How many threads run the samples. By default there is one for each core, once the work proves long. */
  workers?: number;
  onProgress?: (progress: Progress) => void;
}

export interface QuantizeOptions<Files = ModelFiles> {
  quantize?: "fp16" | "weights" | "dynamic" | "int4" | "int8" | "int16";
  /** The number of weights that share a scale in `int4`. The default is 32. */
  blockSize?: 32 | 64 | 128 | 256;
  /** The samples from which `int8` and `int16` take their ranges. */
  calibration?: Files | ArraySample | readonly ArraySample[];
  /** The element type of a quantized model's inputs and outputs. `int32` is for those of any model that are int64. */
  ioType?: "float32" | "int8" | "uint8" | "int32";
  /** Nodes to leave out of quantization. `*` stands for any characters, `?` for one, and `norms` for every norm. */
  keepFloat?: readonly string[];
}

export interface VerifyOptions<Files = ModelFiles> extends ModelOptions, SampleOptions<Files>, CallOptions {}

export interface ConvertOptions<Files = ModelFiles> extends VerifyOptions<Files>, QuantizeOptions<Files> {
  /** Compares the result with the source, and fails with the code `mismatch` if they differ. */
  verify?: boolean;
  /** It may be left out if `outputName` has a format's extension, or if `target` is given. */
  to?: TargetFormat;
  /** A text file with the name of one class on each line, for a format that holds labels. */
  labels?: Files;
  /** The output's file name, after which its companions are named. That of a C or C++ file gives a C array. */
  outputName?: string;
}

/** With `to`, it takes the options of a conversion, but for its samples. */
export interface InspectOptions<Files = ModelFiles>
  extends Omit<ConvertOptions<Files>, "calibration" | "data" | "verify" | "onProgress"> {
  /** Also report what this format cannot hold. */
  to?: TargetFormat;
  /** Constants whose `elements` and `distribution` are wanted. Each is read whole. */
  summarize?: readonly string[];
}

export interface OpsOptions extends Pick<CallOptions, "spellOption"> {
  from?: string;
  to?: TargetFormat;
}

export interface Tensor {
  name: string;
  /** `null` for a value that comes after an op which cannot be read. */
  type: string | null;
  /** An axis is a size, a symbol or unknown. `null` if even the rank is unknown. */
  shape: (number | string | null)[] | null;
  quantization?: { scales: number[]; zeroPoints: number[]; axis?: number };
  /** In a report on an ncnn file: the Mat that an app passes or gets, as in `float32 Mat w=224 h=224 c=3`. */
  heldAs?: string;
}

export interface Report {
  from: string;
  to: TargetFormat;
  /** Those of the first signature. */
  inputs: Tensor[];
  outputs: Tensor[];
  /** The key is `""` where the source has none. */
  signatures: { key: string; inputs: Tensor[]; outputs: Tensor[] }[];
  /** How many nodes of each op the source and the result have. */
  sourceOps: Record<string, number>;
  ops: Record<string, number>;
  transposes: number;
  /** Custom ops that were carried over without being understood. */
  opaqueOps: number;
  warnings: string[];
  /** Options that would suit this model. */
  hints: string[];
  sourceBytes: number;
  bytes: number;
  files: { name: string; bytes: number }[];
  /** For each node of the result, the source's nodes that it came from. */
  origins: Record<string, string[]>;
  /** The source's quantized nodes that run in floats, since the runtime has no correct integer kernel for them. */
  dequantized: string[];
  /** With the profile `micro`: lines of C++ that register the model's ops. */
  registration?: string[];
  /** For ncnn: the oldest release that runs the file, and the feature that needs it. */
  oldestRuntime?: string;
  /** Present with the option `verify`. */
  verification?: Verification;
  /** Present with `int8` and `int16`. */
  quantization?: QuantizationReport;
}

export interface SamplesUsed {
  samples: number;
  /** How many files they came from, and which other files were there. */
  files: number;
  skippedFiles: string[];
}

/** Figures are means over some of the samples. An error is the L2 distance over the L2 norm; `null` is infinite. */
export interface QuantizationReport extends SamplesUsed {
  /** Of the worst output. */
  error: number | null;
  outputs: {
    name: string;
    /** Of its worst part, if it joins several, such as boxes and scores. `worstPart` is the node that makes that. */
    error: number | null;
    worstPart?: string;
    cosine: number;
    /** For rows of scores: the share of them whose largest stays in its place. */
    top1?: number;
  }[];
  floatNodes: string[];
  /** Worst first, by the error of their own results; by that of the outputs, if `maxError` kept any in float. */
  layers: { node: string; error: number | null }[];
}

/** Errors are relative to the source's values; `null` is infinite. */
export interface Verification extends SamplesUsed {
  matches: boolean;
  /** The verdict, for people. */
  message: string;
  measure: "largest" | "l2";
  tolerance: number;
  outputs: { name: string; error: number | null }[];
  /** The inner tensors that both models have, in the source's order. */
  tensors: { name: string; node: string; error: number | null }[];
  firstMismatch: { node: string; tensor: string; error: number | null } | null;
  /** For a language model: in how many decode steps both models rank the same token first. */
  topTokens?: { same: number; steps: number };
}

/** Why some nodes cannot be converted. */
export interface Problem {
  op: string;
  reason: string;
  /** The options that the reason asks to give or to change. */
  waysOut: WayOut[];
  nodes: string[];
}

/** Of a constant's finite elements. */
export interface Distribution {
  min: number;
  max: number;
  mean: number;
  nonFinite: number;
  /** How many elements lie in each bin. The first starts at `min`. */
  histogram: number[];
  binWidth: number;
}

export interface GraphValue extends Tensor {
  constant: boolean;
  /** All of a constant of up to 16, or the first 64 with `summarize`. NaN, infinities and huge integers are strings. */
  elements?: (number | string)[];
  distribution?: Distribution;
  producer: number | null;
  users: number[];
}

export interface GraphNode {
  name: string;
  op: string;
  attributes: Record<string, string>;
  inputs: (number | null)[];
  outputs: (number | null)[];
  /** Indices into the inspection's `graphs`. */
  subgraphs: number[];
  /** Present if no output depends on it, as after a cut. */
  unused?: true;
  /** Present if it only sets up or reaches a variable or a call. No report names such a node as an origin. */
  structural?: true;
  /** The nodes that the file says it came from. Problems and reports use these names for it. */
  origins?: string[];
}

/** Values and nodes refer to each other by index. */
export interface Graph {
  name: string;
  inputs: number[];
  outputs: number[];
  values: GraphValue[];
  nodes: GraphNode[];
}

export interface Inspection {
  format: string;
  bytes: number;
  signatures: string[];
  metadata: { key: string; bytes: number; text?: string }[];
  inputs: Tensor[];
  outputs: Tensor[];
  ops: Record<string, number>;
  warnings: string[];
  problems: Problem[];
  /** These two are present if `to` or `target` was given. */
  to?: TargetFormat;
  convertible?: boolean;
  /** The main graph, then the bodies of loops and branches. */
  graphs: Graph[];
}

export interface FormatOps {
  name: string;
  title: string;
  extension: string;
  readable: boolean;
  /** Empty for a format that has no ops of its own. */
  reads: string[];
  /** `null` for a format that is only read. */
  writes: string[] | null;
  /** The options that it takes and other formats do not, such as `labels` and `opset`. */
  options: string[];
  /** The device that each value of the option `target` stands for. */
  profiles: Record<string, string>;
  /** The tables that written files are held to. A profile may have several, and a file keeps within all of them. */
  runtimes: RuntimeTable[];
}

/** What a runtime or a device accepts. */
export interface RuntimeTable {
  name: string;
  /** The value of the option `target` that it belongs to; `""` is the default. */
  profile: string;
  /** What becomes of a node that cannot be brought within it: a refusal, a warning that it leaves the device, or nothing. */
  severity: "required" | "device" | "slow";
  /** The element types of each op, such as `"float32"`, `"quantized int8"` or `"any"`. Empty if it only adds quirks. */
  kernels: Record<string, string[]>;
  /** The forms that it refuses, gets wrong or is slow at, and where each was seen. */
  quirks: { ops: string[]; fault: string; seen: string }[];
}
