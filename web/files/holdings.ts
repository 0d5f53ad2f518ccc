// All that the user has given, and what becomes of it when files are added or removed. The core says what a file is.
import { type Survey, survey } from "tensorferry";
import { spellOption } from "../state/fields.ts";
import type { Files } from "./intake.ts";
import { baseName, folderOf, isFolder } from "./paths.ts";

/** The files that came with a model, whether or not it reads them, and those that joined it later. */
export interface Bundle extends Survey {
  files: Files;
}

export interface Holdings {
  bundle?: Bundle;
  samples: Files;
  labels?: File;
  /** Files that came without a model. One that comes later may need them. */
  spare: Files;
  /** What the user should know about the last change. */
  remark?: string;
  failure?: Error;
}

export const nothing: Holdings = { samples: new Map(), spare: new Map() };

function filtered(files: Files, keeps: (path: string, file: File) => boolean): Files {
  return new Map([...files].filter(([path, file]) => keeps(path, file)));
}

async function bundleOf(files: Files, entry?: string): Promise<Bundle> {
  return { ...(await survey(files, { entry, spellOption })), files };
}

export function lackingFrom(bundle: Bundle | undefined): string[] {
  return bundle?.model ? [...bundle.model.missing, ...bundle.model.wanted] : [];
}

function isNamesake(a: string, b: string): boolean {
  return baseName(a).toLowerCase() === baseName(b).toLowerCase();
}

/** Moves the spare files that the model reads to their places. One of them may show that it lacks another. */
async function completed(held: Holdings): Promise<Holdings> {
  const { bundle, spare } = held;
  const lacking = lackingFrom(bundle);
  if (!bundle?.model) return held;
  const { entry } = bundle.model;
  const home = isFolder(entry, bundle.files.keys()) ? `${entry}/` : folderOf(entry);
  const placeOf = (path: string) => lacking.find((name) => isNamesake(name, path)) ?? home + baseName(path);
  const placed = new Map([...spare].map(([path, file]) => [placeOf(path), file]));
  const offered = filtered(placed, (path) => !bundle.files.has(path));
  if (offered.size === 0) return held;
  const tried = await bundleOf(new Map([...bundle.files, ...offered]), entry);
  const taken = filtered(offered, (path) => tried.model?.files.includes(path) ?? false);
  if (taken.size === 0) return held;
  const joined = new Set(taken.values());
  return completed({
    ...held,
    bundle: await bundleOf(new Map([...bundle.files, ...taken]), entry),
    spare: filtered(spare, (_, file) => !joined.has(file)),
  });
}

function withSpare(held: Holdings, files: Files): Promise<Holdings> {
  return completed({ ...held, spare: new Map([...held.spare, ...files]) });
}

/** Two photos may have one name. The same one, given twice, counts once. */
function withSamples(samples: Files, arriving: Files): Files {
  const all = new Map(samples);
  for (const [path, file] of arriving) {
    const isTaken = (name: string) => {
      const known = all.get(name);
      return known && (known.size !== file.size || known.lastModified !== file.lastModified);
    };
    let name = path;
    for (let count = 2; isTaken(name); count++) name = path.replace(/(\.\w+)?$/, ` (${count})$1`);
    all.set(name, file);
  }
  return all;
}

/** Half of a pair can look like a model by itself, as a Caffe model's weights do. */
async function asOtherHalf(held: Holdings, arriving: Bundle): Promise<Holdings | undefined> {
  const own = held.bundle?.model?.files ?? [];
  const isWhole = lackingFrom(arriving).length === 0 && !arriving.problem;
  const halves = arriving.model?.files ?? [];
  if (isWhole || halves.length === 0 || halves.some((path) => own.some((name) => isNamesake(name, path))))
    return undefined;
  const joined = await withSpare(held, arriving.files);
  return halves.some((path) => joined.spare.has(path)) ? undefined : joined;
}

async function withModel(held: Holdings, arriving: Bundle): Promise<Holdings> {
  const joined = await asOtherHalf(held, arriving);
  if (joined) return joined;
  const open = held.bundle?.model;
  // A file that cannot be read does not take the place of one that can.
  if (arriving.problem && open && !held.bundle?.problem) return { ...held, failure: arriving.problem };
  if (!open) return completed({ ...held, bundle: arriving });
  if (open.entry !== arriving.model?.entry) return completed({ ...held, bundle: arriving, labels: undefined });
  return completed({
    ...held,
    bundle: arriving,
    remark: "This replaced the model of the same name. The options are kept.",
  });
}

/** Says why a drop changed nothing. */
function withReason(held: Holdings, { files, problem }: Bundle): Holdings {
  const twin = held.bundle?.model?.files.find((name) => [...files.keys()].some((path) => isNamesake(name, path)));
  if (twin) return { ...held, remark: `The model has its ${baseName(twin)} already. Remove that to use the new one.` };
  // Such a file may be asked for only once another has come, as a shard is by its index.
  if (held.bundle?.model?.missing.length)
    return { ...held, remark: "That is not what is missing. It is kept, in case the model asks for it later." };
  return { ...held, failure: problem };
}

export async function withFiles(before: Holdings, files: Files): Promise<Holdings> {
  if (files.size === 0) throw new Error("there are no files in what was chosen");
  const found = await bundleOf(files);
  const [samples, labels] = [new Set(found.samples), found.labels[0]];
  const rest = { ...found, files: filtered(files, (path) => !samples.has(path) && path !== labels) };
  const held = await (found.models.length > 0 ? withModel(before, rest) : withSpare(before, rest.files));
  const isUnused = [...files].every(([path, file]) => held.spare.get(path) === file);
  if (isUnused) return withReason(held, rest);
  return {
    ...held,
    samples: withSamples(
      held.samples,
      filtered(files, (path) => samples.has(path)),
    ),
    labels: labels === undefined ? held.labels : files.get(labels),
  };
}

export async function withEntry(held: Holdings, entry: string): Promise<Holdings> {
  return held.bundle ? completed({ ...held, bundle: await bundleOf(held.bundle.files, entry) }) : held;
}

export async function without(held: Holdings, removed: Iterable<File>): Promise<Holdings> {
  const gone = new Set(removed);
  const kept = (files: Files) => {
    const left = filtered(files, (_, file) => !gone.has(file));
    return left.size === files.size ? files : left;
  };
  const labels = held.labels && gone.has(held.labels) ? undefined : held.labels;
  const rest = { ...held, samples: kept(held.samples), spare: kept(held.spare), labels };
  const files = held.bundle && kept(held.bundle.files);
  if (!files || files === held.bundle?.files) return rest;
  const bundle = files.size > 0 ? await bundleOf(files, held.bundle?.model?.entry) : undefined;
  if (bundle?.models.length) return completed({ ...rest, bundle });
  return { ...rest, bundle: undefined, spare: new Map([...rest.spare, ...files]) };
}
