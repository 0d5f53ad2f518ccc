// The messages between the page's thread and a worker.
import type { Round } from "../shared/core.ts";
import type { Steps } from "../shared/crew.ts";
import type { Failure } from "../shared/error.ts";
import type { Job, Located } from "../shared/files.ts";
import type { CoreInspection, CoreReport } from "../shared/message.ts";
import type { Settings } from "../shared/options.ts";
import type { CoreSurvey } from "../shared/survey.ts";
import type { Trial } from "../shared/trial.ts";
import type { FormatOps, Verification } from "../shared/types.ts";

export type PostedFiles = Map<string, Blob | Uint8Array>;

export interface Calls extends Steps {
  start(module: WebAssembly.Module): Promise<void>;
  begin(job: Job<PostedFiles>, converted?: Located<PostedFiles>): Round | undefined;
  plan(): CoreReport;
  read(file: number, offset: number): Uint8Array<ArrayBuffer>;
  inspect(job: Job<PostedFiles>): CoreInspection;
  verification(): Verification;
  tryOn(job: Job<PostedFiles>, converted: Located<PostedFiles>, sample: number): Trial;
  survey(files: PostedFiles, entry: string | undefined): CoreSurvey;
  ops(settings: Settings): FormatOps[];
}

export interface Request {
  call: keyof Calls;
  args: unknown[];
}

/** Replies come in the order of the requests. */
export type Reply = { value: unknown } | { failure: Failure };
