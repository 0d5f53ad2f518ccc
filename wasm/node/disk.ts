// A model's files on disk.
import fs from "node:fs";
import path from "node:path";
import { fail } from "../shared/error.ts";
import { type FileSet, failOutside, type InputFile } from "../shared/files.ts";
import { trying } from "./system.ts";

interface KnownFile {
  path: string;
  /** From its path, and from a descriptor. Only like is compared with like: on Windows the two may differ in `dev`. */
  stats: fs.BigIntStats;
  statsWhenOpen: fs.BigIntStats;
}

export function statOf(file: string): fs.BigIntStats | undefined {
  try {
    return fs.statSync(file, { bigint: true });
  } catch (error) {
    if (["ENOENT", "ENOTDIR", "ENAMETOOLONG"].includes((error as NodeJS.ErrnoException).code ?? "")) return undefined;
    throw error;
  }
}

function statWhenOpen(file: string): fs.BigIntStats {
  const descriptor = fs.openSync(file, "r");
  try {
    return fs.fstatSync(descriptor, { bigint: true });
  } finally {
    fs.closeSync(descriptor);
  }
}

export function isSameFile(a: fs.BigIntStats, b: fs.BigIntStats): boolean {
  return a.dev === b.dev && a.ino === b.ino;
}

/** The file or folder at a path, or else the file that the path leads into, which the core may open as an archive. */
function locate(model: string): { place: string; stats: fs.BigIntStats } {
  for (let place = model; ; place = path.dirname(place)) {
    const stats = statOf(place);
    if (stats && (place === model || stats.isFile())) return { place, stats };
    if (stats || place === path.dirname(place)) fail("missing-file", `there is no file or folder ${model}`);
  }
}

/** Hugging Face's cache has a model's files in `blobs`, and links to them in `snapshots/REVISION`. */
function blobsBehind(folder: string): string[] {
  const snapshots = path.dirname(folder);
  return path.basename(snapshots) === "snapshots" ? [path.join(snapshots, "../blobs")] : [];
}

function failChanged(file: KnownFile): never {
  fail("io", `${file.path} changed while it was being converted`);
}

/**
 * At most one file is open, and none between calls into the wasm: a result holds no descriptor, and a model may have
 * any number of companions. A file is compared with its first state whenever it is closed, before its bytes are used.
 */
export class DiskFiles implements FileSet {
  readonly entry: string;
  readonly #folder: string;
  /** Where links may lead. If the model is itself a link, as in a download cache, its real folder counts too. */
  readonly #realFolders: string[] | undefined;
  readonly #known = new Map<string, KnownFile>();
  #current: { file: KnownFile; descriptor: number } | undefined;

  /** Names that come from a model are confined to its folder. Those in a folder of samples are the user's own. */
  constructor(model: string, { confined }: { confined: boolean }) {
    const { place, stats } = trying(`read ${model}`, () => locate(model));
    if (!stats.isFile() && !stats.isDirectory()) fail("io", `${model} is not a regular file`);
    const folder = stats.isFile() ? path.dirname(place) : place;
    this.#folder = fs.realpathSync.native(folder);
    this.entry = path.relative(folder, model).replaceAll(path.sep, "/");
    const realFolder = stats.isFile() ? path.dirname(fs.realpathSync.native(place)) : this.#folder;
    this.#realFolders = confined ? [this.#folder, realFolder, ...blobsBehind(this.#folder)] : undefined;
  }

  open(name: string): InputFile | undefined {
    const file = this.#known.get(name) ?? trying(`read ${name}`, () => this.#find(name));
    if (!file) return undefined;
    this.#known.set(name, file);
    return {
      size: Number(file.statsWhenOpen.size),
      read: (offset, into) => trying(`read ${file.path}`, () => this.#read(file, offset, into)),
    };
  }

  list(folder: string, isDeep = false): string[] {
    const place = path.join(this.#folder, folder);
    return trying(`list ${place}`, () => {
      if (!statOf(place)?.isDirectory()) return [];
      if (!this.#contains(place)) failOutside(folder);
      return this.#filesIn(place, isDeep ? new Set() : undefined);
    });
  }

  /** Whether a file is one of those that the model consists of. */
  includes(stats: fs.BigIntStats): boolean {
    return [...this.#known.values()].some((file) => isSameFile(file.stats, stats));
  }

  /** Runs work that reads the files, and leaves none open. */
  during<Result>(work: () => Result): Result {
    try {
      return work();
    } finally {
      this.#close();
    }
  }

  /** With `entered`, it goes into every folder that is not hidden, once: links may form a circle. */
  #filesIn(place: string, entered?: Set<string>): string[] {
    entered?.add(fs.realpathSync.native(place));
    const items = fs.readdirSync(place, { withFileTypes: true }).sort((a, b) => (a.name < b.name ? -1 : 1));
    return items.flatMap((item) => {
      const inner = path.join(place, item.name);
      const kind = item.isSymbolicLink() ? fs.existsSync(inner) && this.#contains(inner) && statOf(inner) : item;
      if (!kind) return [];
      if (kind.isFile()) return [item.name];
      if (!entered || !kind.isDirectory() || item.name.startsWith(".")) return [];
      if (entered.has(fs.realpathSync.native(inner))) return [];
      return this.#filesIn(inner, entered).map((name) => `${item.name}/${name}`);
    });
  }

  #contains(place: string): boolean {
    if (!this.#realFolders) return true;
    const real = path.join(fs.realpathSync.native(place), path.sep);
    return this.#realFolders.some((folder) => real.startsWith(path.join(folder, path.sep)));
  }

  #find(name: string): KnownFile | undefined {
    const place = path.join(this.#folder, name);
    const stats = statOf(place);
    if (!stats?.isFile()) return undefined;
    if (!this.#contains(place)) failOutside(name);
    return { path: place, stats, statsWhenOpen: statWhenOpen(place) };
  }

  #read(file: KnownFile, offset: number, into: Uint8Array): void {
    if (this.#current?.file !== file) {
      this.#close();
      this.#current = { file, descriptor: fs.openSync(file.path, "r") };
    }
    const mostAtOnce = 1 << 30;
    for (let done = 0; done < into.length; ) {
      const length = Math.min(into.length - done, mostAtOnce);
      const count = fs.readSync(this.#current.descriptor, into, done, length, offset + done);
      if (count === 0) failChanged(file);
      done += count;
    }
  }

  #close(): void {
    if (!this.#current) return;
    const { file, descriptor } = this.#current;
    this.#current = undefined;
    const now = fs.fstatSync(descriptor, { bigint: true });
    fs.closeSync(descriptor);
    const before = file.statsWhenOpen;
    if (!isSameFile(now, before) || now.size !== before.size || now.mtimeNs !== before.mtimeNs) failChanged(file);
  }
}
