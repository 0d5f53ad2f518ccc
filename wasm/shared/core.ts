// Calls into the wasm. Each call has an instance of its own: calls cannot mix, a failure harms no later call,
// and all of a call's memory is collected with its result.
import instantiate, { type Bindings, type Output, type Work } from "#glue";
import { TensorferryError, toError } from "./error.ts";
import { type FileSet, type InputFile, type Job, type Located, mounted, namedFiles, normalizeName } from "./files.ts";
import type { CoreInspection, CoreReport } from "./message.ts";
import type { Settings } from "./options.ts";
import type { CoreSurvey } from "./survey.ts";
import { type Trial, trialOf } from "./trial.ts";
import type { FormatOps, Progress, Verification } from "./types.ts";

/** A converted graph whose files are yet to be computed. */
export interface Plan {
  report: CoreReport;
  /** Up to `most` bytes of a file, in a buffer that the next read reuses. */
  read(file: number, offset: number, most: number): Uint8Array<ArrayBuffer>;
}

/** Items that may run on any worker. */
export interface Round {
  stage: Progress["stage"];
  count: number;
}

export class Core {
  readonly #bindings: Bindings;
  readonly #heap: WebAssembly.Memory | undefined;
  #work!: Work;

  private constructor(bindings: Bindings, heap: WebAssembly.Memory | undefined) {
    this.#bindings = bindings;
    this.#heap = heap;
  }

  static async create(module: WebAssembly.Module): Promise<Core> {
    let heap: WebAssembly.Memory | undefined;
    const bindings = await instantiate({
      instantiateWasm(imports, done) {
        const instance = new WebAssembly.Instance(module, imports);
        heap = Object.values(instance.exports).find((exported) => exported instanceof WebAssembly.Memory);
        done(instance);
      },
    }).catch((error: unknown) => Promise.reject(toError(error)));
    return new Core(bindings, heap);
  }

  /** Starts to convert the job's model, or to verify `converted` against it. Gives the first round, if there is one. */
  begin(job: Job, converted?: Located): Round | undefined {
    const { files, entry } = job.model;
    return this.#call(() => {
      this.#work = converted
        ? new this.#bindings.Check(...this.#pairOf(job, converted))
        : new this.#bindings.Output(this.#confine(files), entry, ...this.#optionsOf(job));
      return this.#work.round();
    });
  }

  /** After an item fails, the call goes on to fail with the reason. */
  run(item: number): { succeeded: boolean; heapBytes: number } {
    return { succeeded: this.#call(() => this.#work.run(item)), heapBytes: this.#heap?.buffer.byteLength ?? 0 };
  }

  /** What this core knows of the round, and then forgets. */
  giveFindings(): Uint8Array<ArrayBuffer> {
    return this.#call(() => this.#work.giveFindings().slice());
  }

  absorbFindings(findings: Uint8Array): void {
    this.#call(() => this.#work.absorbFindings(findings));
  }

  /** Goes on to the next round, which it gives, or to the end. */
  resume(findings?: Uint8Array): Round | undefined {
    if (findings) this.absorbFindings(findings);
    this.#call(() => this.#work.resume());
    return this.#work.round();
  }

  /** The result of a conversion that has ended. */
  plan(): Plan {
    const output = this.#work as Output;
    return {
      report: this.#call(() => JSON.parse(output.report())),
      read: (file, offset, most) => this.#call(() => output.read(file, offset, most)),
    };
  }

  /** The result of a verification that has ended. */
  verification(): Verification {
    return this.#call(() => JSON.parse(this.#work.report()));
  }

  inspect(job: Job): CoreInspection {
    const { files, entry } = job.model;
    return this.#call(() => JSON.parse(this.#bindings.inspect(this.#confine(files), entry, ...this.#optionsOf(job))));
  }

  tryOn(job: Job, converted: Located, sample: number): Trial {
    const { report, numbers } = this.#call(() => this.#bindings.tryOn(...this.#pairOf(job, converted), sample));
    return trialOf(JSON.parse(report), numbers);
  }

  survey(files: ReadonlyMap<string, InputFile>, entry: string | undefined): CoreSurvey {
    const names = [...files.keys()].sort();
    return this.#call(() => JSON.parse(this.#bindings.survey(this.#confine(namedFiles(files)), names, entry)));
  }

  ops(settings: Settings): FormatOps[] {
    return this.#call(() => JSON.parse(this.#bindings.ops(JSON.stringify(settings))).formats);
  }

  #pairOf(job: Job, converted: Located) {
    const opened = ({ files, entry }: Located) => [this.#confine(files), entry] as const;
    return [...opened(job.model), ...opened(converted), ...this.#optionsOf(job)] as const;
  }

  /** The core finds all samples in one set of files, by the paths that their options hold. */
  #optionsOf({ settings, samples }: Job): [string, FileSet] {
    const paths = samples.map(([option, { entry }]) => [option, entry ? `${option}/${entry}` : option]);
    const files = mounted(new Map(samples.map(([option, { files }]) => [option, files])));
    return [JSON.stringify({ ...settings, ...Object.fromEntries(paths) }), this.#confine(files)];
  }

  /** The names come from the model, so they are checked before any host sees them. */
  #confine(files: FileSet): FileSet {
    return {
      open: (name) => files.open(normalizeName(name)),
      list: (folder) => files.list(normalizeName(folder)).sort(),
    };
  }

  #call<Result>(work: () => Result): Result {
    try {
      return work();
    } catch (thrown) {
      if (typeof thrown !== "string") throw toError(thrown);
      throw new TensorferryError(JSON.parse(thrown));
    }
  }
}
