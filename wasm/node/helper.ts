// A helper of the crew, on a thread of its own. worker.ts is its other end.
import os from "node:os";
import path from "node:path";
import { Worker } from "node:worker_threads";
import { bytesInMemory, type Helper, helpersJob, type Machine, type Steps } from "../shared/crew.ts";
import type { Job, Located } from "../shared/files.ts";
import type { PostedFiles } from "./inputs.ts";

/** What a thread needs to begin the job. */
export interface Assignment {
  module: WebAssembly.Module;
  job: Job<PostedFiles>;
  converted?: Located<PostedFiles>;
}

export interface Request {
  step: keyof Steps;
  args: unknown[];
}

/** Any failure ends the thread. */
class Thread implements Helper {
  readonly #worker: Worker;
  readonly #waiting: { resolve(value: never): void; reject(reason: unknown): void }[] = [];
  #hasEnded = false;
  readonly begun = this.#answer();

  constructor(workerData: Assignment) {
    this.#worker = new Worker(path.join(import.meta.dirname, "worker.cjs"), { workerData, execArgv: [] });
    this.#worker.on("message", (value) => this.#waiting.shift()?.resolve(value as never));
    this.#worker.on("error", () => this.close()).on("exit", () => this.close());
  }

  call<Step extends keyof Steps>(step: Step, ...args: Parameters<Steps[Step]>): Promise<ReturnType<Steps[Step]>> {
    if (this.#hasEnded) return Promise.reject(new Error("the thread has ended"));
    this.#worker.postMessage({ step, args } satisfies Request);
    return this.#answer();
  }

  close(): void {
    this.#hasEnded = true;
    this.#worker.terminate();
    for (const { reject } of this.#waiting.splice(0)) reject(new Error("the thread has ended"));
  }

  #answer<Value>(): Promise<Value> {
    return new Promise((resolve, reject) => this.#waiting.push({ resolve, reject }));
  }
}

export function machineFor({ module, job, converted }: Assignment): Machine {
  // The first heeds a container's limit, and is missing before Node 20.13.
  const freeBytes = process.availableMemory?.() ?? os.freemem();
  return {
    cores: os.availableParallelism(),
    spareBytes: freeBytes / 2,
    copiedBytes: bytesInMemory(job, converted),
    hire: () => new Thread({ module, job: helpersJob(job), converted }),
  };
}
