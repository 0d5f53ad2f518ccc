// The package in Node. The wasm runs on the calling thread, and yields to the event loop between chunks of output.
import fs from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { Core, type Plan } from "../shared/core.ts";
import { fail, throwIfCancelled } from "../shared/error.ts";
import { bytesFile, gather, type InputFile, type Located, namedFiles } from "../shared/files.ts";
import { encodeOptions } from "../shared/options.ts";
import { chunksOf, type ReadChunk, Result, type Watchers } from "../shared/result.ts";
import type {
  CallOptions,
  ConvertOptions,
  FormatOps,
  Inspection,
  InspectOptions,
  ModelFiles,
  OpsOptions,
} from "../shared/types.ts";
import { DiskFiles } from "./disk.ts";
import { saveFiles } from "./save.ts";

export * from "../shared/index.ts";

/** The path of a file or a folder, or a model in memory. */
export type Model = string | URL | ModelFiles;

/** Small enough to stay in the processor's cache between the read and the write. */
const chunkSize = 1 << 20;

interface Source extends Located, Pick<DiskFiles, "during" | "includes"> {}

let compiled: WebAssembly.Module | undefined;

async function newCore(signal?: AbortSignal): Promise<Core> {
  compiled ??= new WebAssembly.Module(fs.readFileSync(path.join(import.meta.dirname, "tensorferry.wasm")));
  const core = await Core.create(compiled);
  throwIfCancelled(signal);
  return core;
}

/** Node cannot read a part of a blob synchronously, as the core does, so a blob is loaded whole. */
async function load(name: string, content: Blob | Uint8Array): Promise<[string, InputFile]> {
  if (content instanceof Uint8Array) return [name, bytesFile(content)];
  const buffer = await content.arrayBuffer().catch((error) => fail("io", `cannot read ${name}`, error));
  return [name, bytesFile(new Uint8Array(buffer))];
}

async function locate(model: Model, entry: CallOptions["entry"]): Promise<Source> {
  if (model instanceof URL && model.protocol !== "file:") fail("usage", `fetch ${model} and pass its bytes`);
  if (typeof model === "string" || model instanceof URL) {
    const given = model instanceof URL ? fileURLToPath(model) : model;
    const disk = new DiskFiles(entry === undefined ? given : path.join(given, entry));
    return { files: disk, entry: disk.entry, during: disk.during.bind(disk), includes: disk.includes.bind(disk) };
  }
  const gathered = gather(model, entry);
  const files = await Promise.all([...gathered.files].map(([name, content]) => load(name, content)));
  return { files: namedFiles(new Map(files)), entry: gathered.entry, during: (work) => work(), includes: () => false };
}

/** Reads chunks and passes each through `take` before anything else can reuse its buffer. */
function chunkReader(
  source: Source,
  plan: Plan,
  take: (chunk: Uint8Array<ArrayBuffer>) => Uint8Array<ArrayBuffer>,
): ReadChunk {
  return async (file, offset) => {
    await new Promise(setImmediate);
    return take(source.during(() => plan.read(file, offset, chunkSize)));
  };
}

class Conversion extends Result {
  readonly #source: Source;
  readonly #plan: Plan;
  readonly #replan: (outputName: string) => Promise<Plan>;
  readonly #watchers: Watchers;

  /** @internal */
  constructor(source: Source, plan: Plan, replan: (outputName: string) => Promise<Plan>, watchers: Watchers) {
    const read = chunkReader(source, plan, (chunk) => chunk.slice());
    super(plan.report, read, watchers);
    this.#source = source;
    this.#plan = plan;
    this.#replan = replan;
    this.#watchers = watchers;
  }

  /** Writes the model, and any companions beside it. It leaves no partial file, and never overwrites the source. */
  async save(file: string | URL): Promise<void> {
    const output = file instanceof URL ? fileURLToPath(file) : file;
    // A model holds its companions' names. They must follow its own, or two models could share one.
    const isMisnamed = this.files.length > 1 && this.files[0]?.name !== path.basename(output);
    const plan = isMisnamed ? await this.#replan(path.basename(output)) : this.#plan;
    // Chunks go from the heap to the file uncopied: each is read in a turn of the event loop of its own, and is
    // written before that turn ends.
    const read = chunkReader(this.#source, plan, (chunk) => chunk);
    const files = plan.report.files.map(({ name }, index) => ({
      path: index === 0 ? output : path.join(path.dirname(output), name),
      chunks: chunksOf(plan.report, index, read, this.#watchers),
    }));
    await saveFiles(files, this.#source.includes);
  }
}

export type { Conversion };

/** Converts a model's graph. The weights are read when the result is, so the source must stay as it is until then. */
export async function convert(model: Model, options: ConvertOptions): Promise<Conversion> {
  const { entry, signal, onProgress, ...settings } = { ...options };
  const source = await locate(model, entry);
  const planFor = async (outputName?: string) => {
    const encoded = encodeOptions({ ...settings, outputName });
    onProgress?.({ stage: "converting", done: 0, total: 0 });
    const core = await newCore(signal);
    return source.during(() => core.convert(source, encoded));
  };
  return new Conversion(source, await planFor(settings.outputName), planFor, { signal, onProgress });
}

/** Describes a model: its inputs, outputs and graph, and what stands in the way of converting it. */
export async function inspect(model: Model, { entry, signal, ...settings }: InspectOptions = {}): Promise<Inspection> {
  const source = await locate(model, entry);
  const core = await newCore(signal);
  return source.during(() => core.inspect(source, encodeOptions(settings)));
}

/** Lists the ops that each format's reader and writer know. */
export async function ops(options: OpsOptions = {}): Promise<FormatOps[]> {
  return (await newCore()).ops(encodeOptions(options));
}
