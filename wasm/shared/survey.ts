// What each of some files is for, as the core finds it.
import { type Failure, TensorferryError } from "./error.ts";
import type { SpellOption } from "./types.ts";

export interface ModelParts {
  /** The file or folder that is the model, as the option `entry` takes it. */
  entry: string;
  /** Those of the files that it is read from. */
  files: string[];
  /** It cannot be read without these. */
  missing: string[];
  /** These usually come with it, and it can be read without them. */
  wanted: string[];
}

export interface Survey {
  /** The entry of each model, in any folder or zip. */
  models: string[];
  /** The one that `entry` names, or the only one. */
  model?: ModelParts;
  /** Why there is no model, or why it cannot be read though nothing is missing. */
  problem?: TensorferryError;
  samples: string[];
  labels: string[];
}

/** @internal */
export type CoreSurvey = Omit<Survey, "problem"> & { problem?: Failure };

/** @internal */
export function spelledSurvey({ problem, ...found }: CoreSurvey, spell: SpellOption | undefined): Survey {
  return problem ? { ...found, problem: new TensorferryError(problem, undefined, spell) } : found;
}
