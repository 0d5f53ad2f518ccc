// What the package exports in every host.
export { type ErrorCode, TensorferryError } from "./error.ts";
export type { OutputFile } from "./result.ts";
export type { ModelParts, Survey } from "./survey.ts";
export type { Numbers, Trial, TrialOptions, TriedOutput } from "./trial.ts";
export type * from "./types.ts";
export { targetFormats } from "./written-formats.ts";
