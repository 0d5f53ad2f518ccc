// What a source and its result make of one sample.
import { fail } from "./error.ts";
import type { Layout, ModelFiles, VerifyOptions } from "./types.ts";

export interface TrialOptions<Files = ModelFiles> extends VerifyOptions<Files> {
  data: NonNullable<VerifyOptions<Files>["data"]>;
  /** Which of the samples, from 0. */
  sample?: number;
}

/** Real numbers, also of a quantized tensor, in row-major order. */
export interface Numbers {
  shape: number[];
  values: Float32Array;
}

export interface TriedOutput {
  name: string;
  /** `null` unless it is an image. */
  layout: Layout | null;
  source: Numbers;
  result: Numbers;
}

export interface Trial {
  /** How many `data` holds. */
  samples: number;
  outputs: TriedOutput[];
  /** The names of the classes, if they came with the source. */
  labels: string[];
}

type CoreOutput = Pick<TriedOutput, "name" | "layout"> & Record<"source" | "result", number[]>;

/** @internal */
export function trialOf(report: Omit<Trial, "outputs"> & { outputs: CoreOutput[] }, numbers: Float32Array): Trial {
  let end = 0;
  const next = (shape: number[]): Numbers => {
    const start = end;
    end += shape.reduce((count, size) => count * size, 1);
    return { shape, values: numbers.subarray(start, end) };
  };
  const outputs = report.outputs.map((output) => ({
    ...output,
    source: next(output.source),
    result: next(output.result),
  }));
  return { ...report, outputs };
}

/** @internal */
export function splitSample<Files>(options: TrialOptions<Files>): [number, VerifyOptions<Files>] {
  const { sample = 0, ...others } = { ...options };
  if (!Number.isInteger(sample) || sample < 0 || sample >= 2 ** 31)
    fail("usage", [{ option: "sample" }, " needs a whole number from 0"]);
  return [sample, others];
}
