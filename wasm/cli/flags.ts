// The flags that describe a model's conversion: for each, its help, and the way to and from the API's option.
import { fail } from "../shared/error.ts";
import type { ConvertOptions, SpellOption } from "../shared/types.ts";

/** On the command line, samples are paths. */
export type FlagOptions = Partial<ConvertOptions<string>>;

interface Syntax {
  /** Takes every occurrence of the flag. The core checks the result; only the spelling is checked here. */
  parse(words: string[], flag: string): unknown;
  /** The occurrences that give an option's value. */
  print(value: never): string[];
}

export interface Flag {
  name: string;
  option: keyof FlagOptions;
  /** Absent for a switch. */
  placeholder?: string;
  help: string;
  syntax: Syntax;
}

export function single(words: string[], flag: string): string {
  if (new Set(words).size > 1) fail("usage", `--${flag} is given more than once`);
  return words[0] ?? "";
}

export function integer(word: string, flag: string): number {
  if (!/^\d{1,15}$/.test(word.trim())) fail("usage", `--${flag} needs a whole number, not "${word}"`);
  return Number(word);
}

function real(word: string, flag: string): number {
  if (!word.trim() || !Number.isFinite(Number(word))) fail("usage", `--${flag} needs a number, not "${word}"`);
  return Number(word);
}

function shape(word: string, flag: string): (number | null)[] {
  const sizes = word.replace(/^\[(.*)\]$/, "$1");
  return sizes ? sizes.split(",").map((size) => (["?", "-1"].includes(size.trim()) ? null : integer(size, flag))) : [];
}

/** NAME=VALUE, any number of times. Without `NAME=` the name is "". */
function named(parseValue: (word: string, flag: string) => unknown, { needsName = true } = {}): Syntax {
  return {
    parse(words, flag) {
      const values = new Map<string, unknown>();
      for (const word of words) {
        const split = word.lastIndexOf("=");
        const name = word.slice(0, Math.max(split, 0));
        if (needsName && !name) fail("usage", `--${flag} needs NAME=VALUE, not "${word}"`);
        if (values.has(name)) fail("usage", `--${flag} is given twice${name && ` for "${name}"`}`);
        values.set(name, parseValue(word.slice(split + 1), flag));
      }
      return Object.fromEntries(values);
    },
    print: (values: Record<string, unknown>) =>
      Object.entries(values).map(([name, value]) => {
        const parts = [value].flat().map((part) => part ?? "?");
        return name ? `${name}=${parts.join(",")}` : parts.join(",");
      }),
  };
}

const word: Syntax = { parse: single, print: (value: string) => [value] };
const number: Syntax = { parse: (words, flag) => integer(single(words, flag), flag), print: (n: number) => [`${n}`] };
const fraction: Syntax = { ...number, parse: (words, flag) => real(single(words, flag), flag) };
const fractions: Syntax = {
  ...number,
  parse: (words, flag) =>
    single(words, flag)
      .split(",")
      .map((one) => real(one, flag)),
};
const words: Syntax = { parse: (all) => all, print: (all: string[]) => all };
const list: Syntax = { parse: (all) => all.flatMap((one) => one.split(",")), print: (all: string[]) => [`${all}`] };
const on: Syntax = { parse: () => true, print: (value: boolean) => (value ? [""] : []) };
const names = named(String);
const wordOrNames: Syntax = {
  parse: (all, flag) => (all.some((one) => one.includes("=")) ? names : word).parse(all, flag),
  print: (value) => (typeof value === "string" ? word : names).print(value),
};

type Row = [name: string, placeholder: string | undefined, option: keyof FlagOptions, syntax: Syntax, help: string];

function table(rows: Row[]): Flag[] {
  return rows.map(([name, placeholder, option, syntax, help]) => ({ name, placeholder, option, syntax, help }));
}

// biome-ignore format: a table
export const modelFlags = table([
  ["entry", "FILE", "entry", word, "which of the models in a folder or a zip"],
  ["input-shape", "NAME=1,3,224,224", "inputShapes", named(shape, { needsName: false }),
    "repeatable; ? leaves an axis dynamic; NAME= is optional with one input"],
  ["dim", "NAME=SIZE", "dims", named(integer), "fixes a named axis everywhere"],
  ["inputs", "A,B", "inputs", list, "starts the graph at these tensors"],
  ["outputs", "C,D", "outputs", list, "ends the graph at these tensors"],
  ["bypass", "NODE", "bypass", words, "removes a node and joins its first input to its output's users"],
  ["rename", "OLD=NEW", "rename", names, "renames an input or output"],
  ["io-layout", "nhwc|nchw", "ioLayout", wordOrNames, "reorders the image inputs and outputs; NAME=nhwc for one"],
  ["signature", "KEY", "signature", word, "for a model with several"],
  ["context", "N", "context", number, "the tokens that a chat model's cache holds; by default up to 4096"],
  ["state", "expose|reset", "state", word, "variables become inputs and outputs, or start afresh at each run"],
  ["opset", "N", "opset", number, "for a format that has opsets"],
  ["target", "PROFILE", "target", word, "fits the model to a device; the profiles are listed below"],
  ["dequantize", undefined, "dequantize", on, "turns a quantized model into a float one"],
  ["allow", "32-bit", "allow", words, "computes 64-bit numbers in 32 bits on trust, where a kernel is missing"],
  ["trace", undefined, "trace", on, "prints each rule that fires, and the graph after each pass"],
]);

// biome-ignore format: a table
export const sampleFlags = table([
  ["data", "PATH", "data", word, "samples to verify with: .npy, .npz, or a folder or zip of those or of images"],
  ["max-error", "E", "maxError", fraction, "what verifying allows; int8 and int16 leave out layers to stay within it"],
  ["mean", "M", "mean", fractions, "an image's pixels become (pixel - M) / S;"],
  ["std", "S", "std", fractions, "each is one number, or one for each channel"],
  ["normalize", undefined, "normalize", on, "the model applies --mean and --std itself, and takes plain pixels"],
  ["workers", "N", "workers", number, "threads that run the samples; by default one for each core"],
]);

// biome-ignore format: a table
export const outputFlags = table([
  ["verify", undefined, "verify", on, "compares the result with the source before keeping it"],
  ["quantize", "MODE", "quantize", word, "fp16, weights, dynamic, int4, int8 or int16"],
  ["block-size", "N", "blockSize", number, "the weights that share a scale in int4: 32 (the default) to 256"],
  ["calibration", "PATH", "calibration", word, "samples for int8 and int16"],
  ["io-type", "TYPE", "ioType", word, "float32, int8 or uint8 for quantized inputs and outputs; int32 for int64 ones"],
  ["keep-float", "NODE", "keepFloat", words, "leaves out a node, those that fit a pattern with *, or all norms"],
  ["labels", "FILE", "labels", word, "the name of one class on each line, for a format that holds them"],
]);

export const convertFlags = [...modelFlags, ...outputFlags, ...sampleFlags];

/** The command-line words that mean these options. */
export function flagsFor(options: FlagOptions): string[] {
  return convertFlags.flatMap(({ name, option, placeholder, syntax }) => {
    const occurrences = options[option] === undefined ? [] : syntax.print(options[option] as never);
    return occurrences.flatMap((value) => {
      if (!placeholder) return [`--${name}`];
      return value.startsWith("-") ? [`--${name}=${value}`] : [`--${name}`, value];
    });
  });
}

/** Names an option as its flag, with any value. */
export const asFlag: SpellOption = ({ option, value }) => {
  const name = convertFlags.find((flag) => flag.option === option)?.name;
  if (value === undefined) return `--${name ?? option}`;
  return name ? flagsFor({ [option]: value }).join(" ") : `--${option} ${value}`;
};
