// The package in a browser. Each call runs in a worker of its own.

import { spellingFailures } from "../shared/error.ts";
import { byName, gather, type Job } from "../shared/files.ts";
import { spelledInspection, spelledReport } from "../shared/message.ts";
import { splitOptions } from "../shared/options.ts";
import { type ReadChunk, Result } from "../shared/result.ts";
import { type Survey, spelledSurvey } from "../shared/survey.ts";
import { splitSample, type Trial, type TrialOptions } from "../shared/trial.ts";
import type {
  CallOptions,
  ConvertOptions,
  FormatOps,
  Inspection,
  InspectOptions,
  ModelFiles,
  OpsOptions,
  Report,
  Verification,
  VerifyOptions,
} from "../shared/types.ts";
import { finishIn } from "./helpers.ts";
import type { PostedFiles } from "./protocol.ts";
import { Session } from "./session.ts";

export * from "../shared/index.ts";

export type Model = ModelFiles;

/** Ends a worker once nothing can read from it any more. */
const abandoned = new FinalizationRegistry<Session>((session) => session.close());

class Conversion extends Result<ModelFiles> {
  readonly #session: Session;

  /** @internal */
  constructor(report: Report, session: Session, options: ConvertOptions) {
    const read: ReadChunk = (file, offset) => session.call("read", file, offset);
    super(report, read, options);
    this.#session = session;
    abandoned.register(read, session);
  }

  /** Ends the worker now rather than at some later garbage collection. The files cannot be read afterwards. */
  close(): void {
    this.#session.close();
  }
}

export type { Conversion };

function jobOf(model: Model, options: Partial<ConvertOptions> | undefined): Job<PostedFiles> {
  const { entry, settings, samples } = splitOptions(options);
  return { model: gather(model, entry), settings, samples: samples.map(([option, files]) => [option, gather(files)]) };
}

/** Converts a model's graph. The weights are read when the result is, so the source must stay as it is until then. */
export function convert(model: Model, options: ConvertOptions): Promise<Conversion> {
  return spellingFailures(options, async () => {
    const job = jobOf(model, options);
    const { signal, onProgress, spellOption, workers } = { ...options };
    onProgress?.({ stage: "converting", done: 0, total: 0 });
    const session = await Session.start(signal);
    await session.closingOnFailure(finishIn(session, job, { signal, onProgress, workers }));
    const report = await session.closingOnFailure(session.call("plan"));
    return new Conversion(spelledReport(report, spellOption), session, options);
  });
}

/** Describes a model: its inputs, outputs and graph, and what stands in the way of converting it. */
export function inspect(model: Model, options?: InspectOptions): Promise<Inspection> {
  return spellingFailures(options, async () => {
    const found = await Session.once(options?.signal, "inspect", jobOf(model, options));
    return spelledInspection(found, options?.spellOption);
  });
}

/**
 * Runs two models on the same samples and compares them. A mismatch is a result, not an error.
 * A conversion brings the options that it was made with.
 */
export async function verify(
  source: Model,
  converted: Model | Conversion,
  options?: VerifyOptions,
): Promise<Verification> {
  if (converted instanceof Conversion)
    return verify(source, await converted.gathered((file) => file.blob()), { ...converted.verifyOptions, ...options });
  return spellingFailures(options, async () => {
    const [job, other] = [jobOf(source, options), gather(converted)];
    const session = await Session.start(options?.signal);
    await session.closingOnFailure(finishIn(session, job, { ...options }, other));
    return session.call("verification").finally(() => session.close());
  });
}

/** Runs two models on one sample, and gives the outputs of both. */
export function tryOn(source: Model, converted: Model, options: TrialOptions): Promise<Trial> {
  return spellingFailures(options, () => {
    const [sample, others] = splitSample(options);
    return Session.once(others.signal, "tryOn", jobOf(source, others), gather(converted), sample);
  });
}

/** Says which of some files is a model, which companions it reads or lacks, and which files are samples or labels. */
export function survey(files: ModelFiles, options?: CallOptions): Promise<Survey> {
  return spellingFailures(options, async () => {
    const found = await Session.once(options?.signal, "survey", byName(files), options?.entry);
    return spelledSurvey(found, options?.spellOption);
  });
}

/** Describes each format: its extension, the ops that its reader and writer know, its options and its profiles. */
export function ops(options?: OpsOptions): Promise<FormatOps[]> {
  return spellingFailures(options, () => Session.once(undefined, "ops", splitOptions(options).settings));
}
