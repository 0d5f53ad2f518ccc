// A model's files, as the core reads them.
import { fail } from "./error.ts";
import type { SampleOption, Settings } from "./options.ts";
import type { FileContent, ModelFiles } from "./types.ts";

export interface InputFile {
  readonly size: number;
  /** Fills `into`, which lies in the wasm's heap. */
  read(offset: number, into: Uint8Array): void;
}

/** Names are normalized paths within the model's folder, which is "". */
export interface FileSet {
  open(name: string): InputFile | undefined;
  /** The names of the files in a folder. If `isDeep`, also the paths of those in its subfolders. */
  list(folder: string, isDeep?: boolean): string[];
}

/** A model's files, and which file or folder among them is the model. */
export interface Located<Files = FileSet> {
  files: Files;
  entry: string;
}

/** Everything that one call reads. */
export interface Job<Files = FileSet> {
  model: Located<Files>;
  settings: Settings;
  samples: [SampleOption, Located<Files>][];
}

export function openJob<Files>(
  { model, settings, samples }: Job<Files>,
  open: (files: Located<Files>) => Located,
): Job {
  return { model: open(model), settings, samples: samples.map(([option, files]) => [option, open(files)]) };
}

export function failOutside(name: string): never {
  fail("invalid-model", `the model refers to "${name}", which lies outside its folder`);
}

/** Resolves `.` and `..` in a name that a model gives, which must not leave the model's folder. */
export function normalizeName(name: string): string {
  if (/^([/\\]|[a-z]:[/\\])|\0/i.test(name)) failOutside(name);
  const parts: string[] = [];
  for (const part of name.split(/[/\\]/)) {
    if (part === "..") {
      if (parts.pop() === undefined) failOutside(name);
    } else if (part !== "" && part !== ".") parts.push(part);
  }
  return parts.join("/");
}

export function bytesFile(bytes: Uint8Array): InputFile {
  const size = bytes.length;
  return {
    size,
    read(offset, into) {
      if (bytes.length !== size) fail("io", "the model's buffer was transferred or resized while it was being read");
      into.set(bytes.subarray(offset, offset + into.length));
    },
  };
}

export function namedFiles(files: ReadonlyMap<string, InputFile>): FileSet {
  return {
    open: (name) => files.get(name),
    list(folder, isDeep) {
      const prefix = folder && `${folder}/`;
      const inside = [...files.keys()].filter((name) => name.startsWith(prefix));
      return inside.map((name) => name.slice(prefix.length)).filter((name) => isDeep || !name.includes("/"));
    },
  };
}

/** Several sets of samples as one, each under a folder's name. Samples are often sorted into subfolders, which count. */
export function mounted(sets: ReadonlyMap<string, FileSet>): FileSet {
  const setOf = (path: string) => sets.get(path.split("/")[0] ?? "");
  const restOf = (path: string) => path.split("/").slice(1).join("/");
  return {
    open: (path) => setOf(path)?.open(restOf(path)),
    list: (path) => setOf(path)?.list(restOf(path), true) ?? [],
  };
}

function isContent(value: unknown): value is FileContent {
  return value instanceof Blob || value instanceof Uint8Array || value instanceof ArrayBuffer;
}

function nameOf(content: unknown): string {
  return content instanceof File ? content.webkitRelativePath || content.name : "model";
}

function entriesOf(model: ModelFiles): [string, unknown][] {
  if (isContent(model)) return [[nameOf(model), model]];
  if (typeof model !== "object" || model === null) return [];
  if (model instanceof Map) return [...model];
  if (Symbol.iterator in model) return [...(model as Iterable<unknown>)].map((file) => [nameOf(file), file]);
  return Object.entries(model);
}

/** Brings every accepted form of files in memory to one. */
export function byName(model: ModelFiles): Map<string, Blob | Uint8Array> {
  const usage = "a model or samples must be a File, Blob, Uint8Array or ArrayBuffer, or a set of named ones";
  const files = new Map<string, Blob | Uint8Array>();
  for (const [given, content] of entriesOf(model)) {
    if (!isContent(content)) fail("usage", usage);
    const name = normalizeName(given);
    if (files.has(name)) fail("usage", `two of the files are named "${name}"`);
    files.set(name, content instanceof ArrayBuffer ? new Uint8Array(content) : content);
  }
  if (files.size === 0) fail("usage", usage);
  return files;
}

/** A model in memory. Of several files, the core picks the model. */
export function gather(model: ModelFiles, entry?: string): Located<Map<string, Blob | Uint8Array>> {
  const files = byName(model);
  const names = [...files.keys()];
  const path = pathOfModel(names, entry);
  // As on a disk, the set is rooted at the model's own folder, or at that of the archive which holds it.
  const file = names.find((name) => isWithin(path, name));
  const root = file === undefined ? path && `${path}/` : file.slice(0, file.lastIndexOf("/") + 1);
  const inside = [...files].filter(([name]) => name.startsWith(root));
  if (inside.length === 0) fail("usage", [{ option: "entry", value: entry }, " is not among the model's files"]);
  return {
    files: new Map(inside.map(([name, content]) => [name.slice(root.length), content])),
    entry: path.slice(root.length),
  };
}

function isWithin(path: string, outer: string): boolean {
  return path === outer || path.startsWith(`${outer}/`);
}

/** `entry` is one of the names, or a path within the one archive or folder that they make up. */
function pathOfModel(names: string[], entry: string | undefined): string {
  const whole = (names.length === 1 ? names[0] : undefined) ?? commonFolder(names);
  if (entry === undefined) return whole;
  const path = normalizeName(entry);
  if (whole === "" || names.some((name) => isWithin(name, path) || isWithin(path, name))) return path;
  return normalizeName(`${whole}/${path}`);
}

function commonFolder(names: string[]): string {
  const [first = [], ...others] = names.map((name) => name.split("/").slice(0, -1));
  const end = first.findIndex((part, index) => others.some((parts) => parts[index] !== part));
  return first.slice(0, end < 0 ? undefined : end).join("/");
}
