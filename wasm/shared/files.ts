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
  list(folder: string): string[];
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
    list(folder) {
      const prefix = folder && `${folder}/`;
      const inside = [...files.keys()].filter((name) => name.startsWith(prefix));
      return inside.map((name) => name.slice(prefix.length)).filter((name) => !name.includes("/"));
    },
  };
}

/** Several sets as one, each under a folder's name. */
export function mounted(sets: ReadonlyMap<string, FileSet>): FileSet {
  const route = (path: string) => {
    const [folder = "", ...rest] = path.split("/");
    return { set: sets.get(folder), name: rest.join("/") };
  };
  return {
    open: (path) => route(path).set?.open(route(path).name),
    list: (path) => route(path).set?.list(route(path).name) ?? [],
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

/** Brings every accepted form of a model in memory to one. Of several files, the core picks the model. */
export function gather(model: ModelFiles, entry?: string): Located<Map<string, Blob | Uint8Array>> {
  const usage = "a model or samples must be a File, Blob, Uint8Array or ArrayBuffer, or a set of named ones";
  const files = new Map<string, Blob | Uint8Array>();
  for (const [given, content] of entriesOf(model)) {
    if (!isContent(content)) fail("usage", usage);
    const name = normalizeName(given);
    if (files.has(name)) fail("usage", `two of the files are named "${name}"`);
    files.set(name, content instanceof ArrayBuffer ? new Uint8Array(content) : content);
  }
  const [first] = files.keys();
  if (first === undefined) fail("usage", usage);
  const path =
    entry === undefined && files.size === 1 ? first : normalizeName(entry ?? commonFolder([...files.keys()]));
  // As on a disk, the set is rooted at the model's own folder.
  const root = files.has(path) ? path.slice(0, path.lastIndexOf("/") + 1) : path && `${path}/`;
  const inside = [...files].filter(([name]) => name.startsWith(root));
  if (inside.length === 0) fail("usage", `the entry "${entry}" is not among the model's files`);
  return {
    files: new Map(inside.map(([name, content]) => [name.slice(root.length), content])),
    entry: path.slice(root.length),
  };
}

function commonFolder(names: string[]): string {
  const [first = [], ...others] = names.map((name) => name.split("/").slice(0, -1));
  const end = first.findIndex((part, index) => others.some((parts) => parts[index] !== part));
  return first.slice(0, end < 0 ? undefined : end).join("/");
}
