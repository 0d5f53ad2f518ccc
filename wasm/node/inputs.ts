// The files that one call reads, on disk or in memory.
import type fs from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { fail } from "../shared/error.ts";
import { bytesFile, gather, type InputFile, type Job, type Located, namedFiles } from "../shared/files.ts";
import type { splitOptions } from "../shared/options.ts";
import type { ModelFiles } from "../shared/types.ts";
import { DiskFiles } from "./disk.ts";

/** The path of a file or a folder, or files in memory. */
export type Model = string | URL | ModelFiles;

export function pathOf(place: string | URL): string {
  if (typeof place === "string") return place;
  return place.protocol === "file:" ? fileURLToPath(place) : fail("usage", `${place} is not a file: URL`);
}

/** Node cannot read a part of a blob synchronously, as the core does, so a blob is loaded whole. */
async function load(name: string, content: Blob | Uint8Array): Promise<[string, InputFile]> {
  if (content instanceof Uint8Array) return [name, bytesFile(content)];
  const buffer = await content.arrayBuffer().catch((error) => fail("io", `cannot read ${name}`, error));
  return [name, bytesFile(new Uint8Array(buffer))];
}

/** @internal */
export async function loadAll(files: Map<string, Blob | Uint8Array>): Promise<Map<string, InputFile>> {
  return new Map(await Promise.all([...files].map(([name, content]) => load(name, content))));
}

/** @internal */
export class Inputs {
  readonly #disks: DiskFiles[] = [];

  async locate(
    given: Model,
    { entry, confined = true }: { entry?: string; confined?: boolean } = {},
  ): Promise<Located> {
    if (typeof given === "string" || given instanceof URL) {
      const disk = new DiskFiles(entry === undefined ? pathOf(given) : path.join(pathOf(given), entry), { confined });
      this.#disks.push(disk);
      return { files: disk, entry: disk.entry };
    }
    const gathered = gather(given, entry);
    return { files: namedFiles(await loadAll(gathered.files)), entry: gathered.entry };
  }

  async job(model: Model, { entry, settings, samples }: ReturnType<typeof splitOptions<Model>>): Promise<Job> {
    const job: Job = { model: await this.locate(model, { entry }), settings, samples: [] };
    for (const [option, files] of samples) job.samples.push([option, await this.locate(files, { confined: false })]);
    return job;
  }

  /** Runs work that reads the files, and leaves none open. */
  during<Result>(work: () => Result): Result {
    const within = ([disk, ...others]: DiskFiles[]): Result => (disk ? disk.during(() => within(others)) : work());
    return within(this.#disks);
  }

  includes(stats: fs.BigIntStats): boolean {
    return this.#disks.some((disk) => disk.includes(stats));
  }
}
