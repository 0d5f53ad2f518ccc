// The messages between the page's thread and a worker.
import type { Failure } from "../shared/error.ts";
import type { Located } from "../shared/files.ts";
import type { FormatOps, Inspection, Report } from "../shared/types.ts";

export type PostedModel = Located<Map<string, Blob | Uint8Array>>;

export interface Calls {
  start(module: WebAssembly.Module): Promise<void>;
  convert(model: PostedModel, options: string): Report;
  read(file: number, offset: number): Uint8Array<ArrayBuffer>;
  inspect(model: PostedModel, options: string): Inspection;
  ops(options: string): FormatOps[];
}

export interface Request {
  call: keyof Calls;
  args: unknown[];
}

/** Replies come in the order of the requests. */
export type Reply = { value: unknown } | { failure: Failure };
