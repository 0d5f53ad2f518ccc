import { type Message, spelled, waysOutIn } from "./message.ts";
import type { CallOptions, SpellOption, WayOut } from "./types.ts";

export type ErrorCode =
  | "usage"
  | "unknown-format"
  | "missing-file"
  | "invalid-model"
  | "unsupported"
  | "too-large"
  | "mismatch"
  | "io"
  | "cancelled"
  | "internal";

/** An error as plain data, as it leaves the wasm or a worker. */
export interface Failure {
  code: ErrorCode;
  message: string | Message;
  nodes?: string[];
  missingFiles?: string[];
}

/** Every failure of this package. `code` is stable; `message` is for people. */
export class TensorferryError extends Error {
  override readonly name = "TensorferryError";
  readonly code: ErrorCode;
  /** The source's names for the nodes at fault. */
  readonly nodes: string[];
  /** With the code `missing-file`, the companions' paths within the model's folder. */
  readonly missingFiles: string[];
  /** The first of those. */
  readonly missingFile: string | undefined;
  /** The options that the message asks to give or to change. */
  readonly waysOut: WayOut[];
  /** @internal */
  readonly failure: Failure;

  constructor(failure: Failure, cause?: unknown, spell?: SpellOption) {
    const { code, message, nodes = [], missingFiles = [] } = failure;
    const parts = [message].flat();
    super(spelled(parts, spell), cause === undefined ? undefined : { cause });
    this.failure = failure;
    this.waysOut = waysOutIn(parts);
    this.code = code;
    this.nodes = nodes;
    this.missingFiles = missingFiles;
    this.missingFile = missingFiles[0];
  }

  toJSON() {
    const { code, message, nodes, missingFile, missingFiles, waysOut } = this;
    return { code, message, nodes, missingFile, missingFiles: missingFile && missingFiles, waysOut };
  }
}

/** Does the work, and has the caller's `spellOption` name the options in any failure. */
export async function spellingFailures<Result>(options: CallOptions | undefined, work: () => Promise<Result>) {
  try {
    return await work();
  } catch (thrown) {
    if (!(thrown instanceof TensorferryError) || thrown.waysOut.length === 0) throw thrown;
    throw new TensorferryError(thrown.failure, thrown.cause, options?.spellOption);
  }
}

export function fail(code: ErrorCode, message: string | Message, cause?: unknown): never {
  throw new TensorferryError({ code, message }, cause);
}

/** Whatever was thrown, as our error. An error of no known kind is a bug of ours. */
export function toError(thrown: unknown): TensorferryError {
  if (thrown instanceof TensorferryError) return thrown;
  const message = thrown instanceof Error ? thrown.message : String(thrown);
  if (/call stack|too much recursion/.test(message)) {
    return new TensorferryError({ code: "too-large", message: "the model is nested too deeply" }, thrown);
  }
  if (/out of memory|allocation failed|invalid (typed array|array buffer|string) length/i.test(message)) {
    return new TensorferryError({ code: "too-large", message: "out of memory" }, thrown);
  }
  return new TensorferryError({ code: "internal", message }, thrown);
}

export function cancellation(signal?: AbortSignal): TensorferryError {
  return new TensorferryError({ code: "cancelled", message: "cancelled" }, signal?.reason);
}

export function throwIfCancelled(signal: AbortSignal | undefined): void {
  if (signal?.aborted) throw cancellation(signal);
}
