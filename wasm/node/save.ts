// Writes files under temporary names and renames them once all are whole, so a failure harms no older file.
import fs from "node:fs";
import path from "node:path";
import { fail } from "../shared/error.ts";
import { isSameFile, statOf } from "./disk.ts";
import { failSystemCall, trying } from "./system.ts";

interface FileToSave {
  path: string;
  chunks: AsyncIterable<Uint8Array>;
}

interface Destination extends FileToSave {
  final: string;
  /** Absent for a device or a pipe, which a rename would replace. */
  temporary?: string;
  mode?: number;
  /** Present if the path leads to this process's own standard output or error. */
  stream?: NodeJS.WriteStream;
}

/** Whether a path, such as /dev/stdout, leads to where a standard stream goes. A terminal or /dev/null does not count. */
export function leadsToStream(file: string, descriptor: 1 | 2): boolean {
  const stats = trying(`write ${file}`, () => statOf(file));
  return (
    stats !== undefined && !stats.isCharacterDevice() && isSameFile(stats, fs.fstatSync(descriptor, { bigint: true }))
  );
}

function failOnFolder(file: string): never {
  fail("usage", `${file} is a folder: name the output file`);
}

function failOnSource(file: string): never {
  fail("usage", `${file} is part of the source model: choose another output name`);
}

function destinationOf(file: FileToSave, isInput: (stats: fs.BigIntStats) => boolean): Destination {
  const older = statOf(file.path);
  if (older?.isDirectory()) failOnFolder(file.path);
  if (older && isInput(older)) failOnSource(file.path);
  if (leadsToStream(file.path, 1)) return { ...file, final: file.path, stream: process.stdout };
  if (leadsToStream(file.path, 2)) return { ...file, final: file.path, stream: process.stderr };
  if (older && !older.isFile()) return { ...file, final: file.path };
  const final = older ? fs.realpathSync.native(file.path) : file.path;
  const temporary = path.join(path.dirname(final), `.tensorferry-${Math.random().toString(36).slice(2)}.part`);
  return { ...file, final, temporary, mode: older && Number(older.mode) & 0o777 };
}

/** Fails now if saving to the path is bound to fail, so that no long work is lost. */
export function checkDestination(file: string, model: string): void {
  trying(`write ${file}`, () => {
    const older = statOf(file);
    if (older?.isDirectory()) failOnFolder(file);
    const source = statOf(model);
    if (older && source && isSameFile(older, source)) failOnSource(file);
    if (older && !older.isFile()) return;
    if (leadsToStream(file, 1) || leadsToStream(file, 2)) return;
    const folder = path.dirname(older ? fs.realpathSync.native(file) : file);
    fs.accessSync(path.join(folder, path.sep), fs.constants.W_OK);
  });
}

/** Opening the path again would fail for a socket, and would empty a file that the shell appends to. */
async function writeToStream({ path: shown, chunks }: Destination, stream: NodeJS.WriteStream): Promise<void> {
  const copies = async function* () {
    for await (const chunk of chunks) yield chunk.slice();
  };
  const { pipeline } = await import("node:stream/promises");
  await pipeline(copies, stream, { end: false }).catch((error: unknown) => failSystemCall(`write ${shown}`, error));
}

async function writeToFile({ path: shown, chunks, final, temporary, mode }: Destination): Promise<void> {
  const action = `write ${shown}`;
  const descriptor = trying(action, () => fs.openSync(temporary ?? final, temporary ? "wx" : "w", mode));
  try {
    for await (const chunk of chunks) trying(action, () => fs.writeFileSync(descriptor, chunk));
  } finally {
    trying(action, () => fs.closeSync(descriptor));
  }
}

/** The model comes last, so that it never appears before its companions. If it cannot, they are taken back. */
function putInPlace([next, ...earlier]: Destination[]): void {
  if (!next?.temporary) return;
  const { path: shown, final, temporary } = next;
  const aside = earlier.length > 0 && statOf(final)?.isFile() ? `${temporary}.old` : undefined;
  if (aside) trying(`write ${shown}`, () => fs.renameSync(final, aside));
  let isPlaced = false;
  try {
    trying(`write ${shown}`, () => fs.renameSync(temporary, final));
    isPlaced = true;
    putInPlace(earlier);
  } catch (error) {
    if (aside) fs.renameSync(aside, final);
    else if (isPlaced) fs.unlinkSync(final);
    throw error;
  }
  if (aside) fs.unlinkSync(aside);
}

/** Either all of the files appear, or none does. */
export async function saveFiles(files: FileToSave[], isInput: (stats: fs.BigIntStats) => boolean): Promise<void> {
  const destinations = files.map((file) => trying(`write ${file.path}`, () => destinationOf(file, isInput)));
  const [model, companion] = destinations;
  if (model && companion && !model.temporary) {
    fail("usage", `the result is several files, so ${model.path} cannot take it: name a file in a folder`);
  }
  try {
    for (const destination of destinations) {
      await (destination.stream ? writeToStream(destination, destination.stream) : writeToFile(destination));
    }
    putInPlace(destinations.filter(({ temporary }) => temporary).toReversed());
  } catch (error) {
    for (const { temporary } of destinations) if (temporary && fs.existsSync(temporary)) fs.unlinkSync(temporary);
    throw error;
  }
}
