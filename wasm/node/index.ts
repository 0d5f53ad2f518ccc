// The package in Node. The wasm runs on the calling thread, and yields to the event loop between samples and chunks.
import fs from "node:fs";
import path from "node:path";
import { Core, type Plan } from "../shared/core.ts";
import { type CrewOptions, finishRounds, type Member } from "../shared/crew.ts";
import { spellingFailures, throwIfCancelled } from "../shared/error.ts";
import { byName, type Job, type Located } from "../shared/files.ts";
import { spelledInspection, spelledReport } from "../shared/message.ts";
import { splitOptions } from "../shared/options.ts";
import { chunksOf, type ReadChunk, Result, type Watchers } from "../shared/result.ts";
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
  Verification,
  VerifyOptions,
} from "../shared/types.ts";
import { machineFor } from "./helper.ts";
import { Inputs, jobOf, loadAll, locate, type Model, openAll, type PostedFiles, pathOf } from "./inputs.ts";
import { saveFiles } from "./save.ts";

export * from "../shared/index.ts";
export type { Model };

/** Small enough to stay in the processor's cache between the read and the write. */
const chunkSize = 1 << 20;

let compiled: WebAssembly.Module | undefined;

function compileOnce(): WebAssembly.Module {
  compiled ??= new WebAssembly.Module(fs.readFileSync(path.join(import.meta.dirname, "tensorferry.wasm")));
  return compiled;
}

async function newCore(signal?: AbortSignal): Promise<Core> {
  const core = await Core.create(compileOnce());
  throwIfCancelled(signal);
  return core;
}

/** A core that has converted the job's model, or has verified `converted` against it. */
async function finishedCore(
  inputs: Inputs,
  job: Job<PostedFiles>,
  options: CrewOptions,
  converted?: Located<PostedFiles>,
): Promise<Core> {
  const core = await newCore(options.signal);
  const first = inputs.begin(core, job, converted);
  const leader: Member = {
    async call(step, ...args) {
      await new Promise(setImmediate);
      return inputs.during(() => Reflect.apply(core[step], core, args));
    },
  };
  await finishRounds(first, leader, () => machineFor({ module: compileOnce(), job, converted }), options);
  return core;
}

/** Reads chunks and passes each through `take` before anything else can reuse its buffer. */
function chunkReader(
  inputs: Inputs,
  plan: Plan,
  take: (chunk: Uint8Array<ArrayBuffer>) => Uint8Array<ArrayBuffer>,
): ReadChunk {
  return async (file, offset) => {
    await new Promise(setImmediate);
    return take(inputs.during(() => plan.read(file, offset, chunkSize)));
  };
}

class Conversion extends Result<Model> {
  readonly #inputs: Inputs;
  readonly #plan: Plan;
  readonly #replan: (outputName: string) => Promise<Plan>;
  readonly #watchers: Watchers;

  /** @internal */
  constructor(
    inputs: Inputs,
    plan: Plan,
    replan: (outputName: string) => Promise<Plan>,
    options: ConvertOptions<Model>,
  ) {
    const read = chunkReader(inputs, plan, (chunk) => chunk.slice());
    super(spelledReport(plan.report, options.spellOption), read, options);
    this.#inputs = inputs;
    this.#plan = plan;
    this.#replan = replan;
    this.#watchers = { signal: options.signal, onProgress: options.onProgress };
  }

  /** Writes the model, and any companions beside it. It leaves no partial file, and never overwrites the source. */
  async save(file: string | URL): Promise<void> {
    const output = pathOf(file);
    // A model holds its companions' names. They must follow its own, or two models could share one.
    const isMisnamed = this.files.length > 1 && this.files[0]?.name !== path.basename(output);
    const plan = isMisnamed ? await this.#replan(path.basename(output)) : this.#plan;
    // Chunks go from the heap to the file uncopied: each is read in a turn of the event loop of its own, and is
    // written before that turn ends.
    const read = chunkReader(this.#inputs, plan, (chunk) => chunk);
    const files = plan.report.files.map(({ name }, index) => ({
      path: index === 0 ? output : path.join(path.dirname(output), name),
      chunks: chunksOf(plan.report, index, read, this.#watchers),
    }));
    await saveFiles(files, (stats) => this.#inputs.includes(stats));
  }
}

export type { Conversion };

/** Converts a model's graph. The weights are read when the result is, so the source must stay as it is until then. */
export function convert(model: Model, options: ConvertOptions<Model>): Promise<Conversion> {
  return spellingFailures(options, async () => {
    const inputs = new Inputs();
    const parts = splitOptions(options);
    const job = await jobOf(model, parts);
    const planFor = async (outputName = job.settings.outputName) => {
      parts.onProgress?.({ stage: "converting", done: 0, total: 0 });
      const core = await finishedCore(inputs, { ...job, settings: { ...job.settings, outputName } }, parts);
      return inputs.during(() => core.plan());
    };
    const plan = await planFor();
    // Another name for the output must not choose another format.
    job.settings.to = plan.report.to;
    return new Conversion(inputs, plan, planFor, { ...options });
  });
}

/** Describes a model: its inputs, outputs and graph, and what stands in the way of converting it. */
export function inspect(model: Model, options?: InspectOptions<Model>): Promise<Inspection> {
  return spellingFailures(options, async () => {
    const inputs = new Inputs();
    const job = inputs.openJob(await jobOf(model, splitOptions(options)));
    const core = await newCore(options?.signal);
    const found = inputs.during(() => core.inspect(job));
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
  options?: VerifyOptions<Model>,
): Promise<Verification> {
  if (converted instanceof Conversion)
    return verify(source, await converted.gathered((file) => file.bytes()), { ...converted.verifyOptions, ...options });
  return spellingFailures(options, async () => {
    const parts = splitOptions(options);
    const core = await finishedCore(new Inputs(), await jobOf(source, parts), parts, await locate(converted));
    return core.verification();
  });
}

/** Runs two models on one sample, and gives the outputs of both. */
export function tryOn(source: Model, converted: Model, options: TrialOptions<Model>): Promise<Trial> {
  return spellingFailures(options, async () => {
    const [sample, others] = splitSample(options);
    const inputs = new Inputs();
    const job = inputs.openJob(await jobOf(source, splitOptions(others)));
    const other = inputs.open(await locate(converted));
    const core = await newCore(others.signal);
    return inputs.during(() => core.tryOn(job, other, sample));
  });
}

/** Says which of some files is a model, which companions it reads or lacks, and which files are samples or labels. */
export function survey(files: ModelFiles, options?: CallOptions): Promise<Survey> {
  return spellingFailures(options, async () => {
    const loaded = await loadAll(byName(files));
    const core = await newCore(options?.signal);
    return spelledSurvey(core.survey(openAll(loaded), options?.entry), options?.spellOption);
  });
}

/** Describes each format: its extension, the ops that its reader and writer know, its options and its profiles. */
export function ops(options?: OpsOptions): Promise<FormatOps[]> {
  return spellingFailures(options, async () => (await newCore()).ops(splitOptions(options).settings));
}
