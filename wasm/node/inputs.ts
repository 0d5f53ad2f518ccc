// The files that one call reads, on disk or in memory.
import type fs from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import type { Core, Round } from "../shared/core.ts";
import { fail } from "../shared/error.ts";
import { bytesFile, gather, type InputFile, type Job, type Located, namedFiles, openJob } from "../shared/files.ts";
import type { splitOptions } from "../shared/options.ts";
import type { ModelFiles } from "../shared/types.ts";
import { DiskFiles } from "./disk.ts";

/** The path of a file or a folder, or files in memory. */
export type Model = string | URL | ModelFiles;

export function pathOf(place: string | URL): string {
  if (typeof place === "string") return place;
  return place.protocol === "file:" ? fileURLToPath(place) : fail("usage", `${place} is not a file: URL`);
}

/** Files in a form that can go to another thread. */
export type PostedFiles = Map<string, Uint8Array> | { path: string; confined: boolean };

/** Node cannot read a part of a blob synchronously, as the core does, so a blob is loaded whole. */
async function load(name: string, content: Blob | Uint8Array): Promise<[string, Uint8Array]> {
  if (content instanceof Uint8Array) return [name, content];
  const buffer = await content.arrayBuffer().catch((error) => fail("io", `cannot read ${name}`, error));
  return [name, new Uint8Array(buffer)];
}

/** @internal */
export async function locate(
  given: Model,
  { entry, confined = true }: { entry?: string; confined?: boolean } = {},
): Promise<Located<PostedFiles>> {
  if (typeof given === "string" || given instanceof URL) {
    const place = entry === undefined ? pathOf(given) : path.join(pathOf(given), entry);
    return { files: { path: place, confined }, entry: "" };
  }
  const gathered = gather(given, entry);
  return { files: await loadAll(gathered.files), entry: gathered.entry };
}

/** @internal */
export async function jobOf(
  model: Model,
  { entry, settings, samples }: ReturnType<typeof splitOptions<Model>>,
): Promise<Job<PostedFiles>> {
  const job: Job<PostedFiles> = { model: await locate(model, { entry }), settings, samples: [] };
  for (const [option, files] of samples) job.samples.push([option, await locate(files, { confined: false })]);
  return job;
}

/** @internal */
export async function loadAll(files: Map<string, Blob | Uint8Array>): Promise<Map<string, Uint8Array>> {
  return new Map(await Promise.all([...files].map(([name, content]) => load(name, content))));
}

/** @internal */
export function openAll(files: Map<string, Uint8Array>): Map<string, InputFile> {
  return new Map([...files].map(([name, bytes]) => [name, bytesFile(bytes)]));
}

/** @internal */
export class Inputs {
  readonly #disks = new Map<PostedFiles, DiskFiles>();

  open({ files, entry }: Located<PostedFiles>): Located {
    if (files instanceof Map) return { files: namedFiles(openAll(files)), entry };
    const disk = this.#disks.get(files) ?? new DiskFiles(files.path, files);
    this.#disks.set(files, disk);
    return { files: disk, entry: disk.entry };
  }

  openJob(job: Job<PostedFiles>): Job {
    return openJob(job, (files) => this.open(files));
  }

  begin(core: Core, job: Job<PostedFiles>, converted?: Located<PostedFiles>): Round | undefined {
    const opened = [this.openJob(job), converted && this.open(converted)] as const;
    return this.during(() => core.begin(...opened));
  }

  /** Runs work that reads the files, and leaves none open. */
  during<Result>(work: () => Result): Result {
    const within = ([disk, ...others]: DiskFiles[]): Result => (disk ? disk.during(() => within(others)) : work());
    return within([...this.#disks.values()]);
  }

  includes(stats: fs.BigIntStats): boolean {
    return [...this.#disks.values()].some((disk) => disk.includes(stats));
  }
}
