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
  message: string;
  nodes?: string[];
  missingFile?: string;
}

/** Every failure of this package. `code` is stable; `message` is for people. */
export class TensorferryError extends Error {
  override readonly name = "TensorferryError";
  readonly code: ErrorCode;
  /** The source's names for the nodes at fault. */
  readonly nodes: string[];
  /** With the code `missing-file`, the companion's path within the model's folder. */
  readonly missingFile: string | undefined;

  constructor({ code, message, nodes = [], missingFile }: Failure, cause?: unknown) {
    super(message, cause === undefined ? undefined : { cause });
    this.code = code;
    this.nodes = nodes;
    this.missingFile = missingFile;
  }

  toJSON(): Failure {
    return { code: this.code, message: this.message, nodes: this.nodes, missingFile: this.missingFile };
  }
}

export function fail(code: ErrorCode, message: string, cause?: unknown): never {
  throw new TensorferryError({ code, message }, cause);
}

/** Whatever was thrown, as our error. What nobody foresaw is our own bug. */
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
