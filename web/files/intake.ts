// Turns whatever was dropped, picked or pasted into files by path.
import { unzipRaw } from "unzipit";

export type Files = Map<string, Blob>;

type Entry = [path: string, content: Blob];

async function childrenOf(folder: FileSystemDirectoryEntry): Promise<FileSystemEntry[]> {
  const reader = folder.createReader();
  const children: FileSystemEntry[] = [];
  for (;;) {
    const batch = await new Promise<FileSystemEntry[]>((resolve, reject) => reader.readEntries(resolve, reject));
    if (batch.length === 0) return children;
    children.push(...batch);
  }
}

async function walk(entry: FileSystemEntry): Promise<Entry[]> {
  if (entry.isDirectory)
    return (await Promise.all((await childrenOf(entry as FileSystemDirectoryEntry)).map(walk))).flat();
  const file = await new Promise<File>((resolve, reject) => (entry as FileSystemFileEntry).file(resolve, reject));
  return [[entry.fullPath.slice(1), file]];
}

/** Only a file named .zip is opened: PyTorch and Keras files are archives too, and have advice of their own. */
async function unpack([path, content]: Entry): Promise<Entry[]> {
  if (!/\.zip$/i.test(path)) return [[path, content]];
  const { entries } = await unzipRaw(content).catch(() => {
    throw new Error(`${path} is damaged, or is not a zip archive`);
  });
  const files = entries.filter(({ isDirectory }) => !isDirectory);
  return Promise.all(files.map(async (file): Promise<Entry> => [file.name, await file.blob()]));
}

async function collect(entries: Entry[]): Promise<Files> {
  const unpacked = entries.length === 1 && entries[0] ? await unpack(entries[0]) : entries;
  return new Map(unpacked.filter(([path]) => !/(^|\/)(__MACOSX\/|\.DS_Store$|\.git\/)/.test(path)));
}

export function pickedFiles(files: Iterable<File>): Promise<Files> {
  return collect([...files].map((file) => [file.webkitRelativePath || file.name, file]));
}

/** For a drop or a paste. It must be called while the event is being handled. */
export async function transferredFiles(transfer: DataTransfer): Promise<Files> {
  const entries = [...transfer.items].flatMap((item) => item.webkitGetAsEntry() ?? []);
  if (!entries.some((entry) => entry.isDirectory)) return pickedFiles(transfer.files);
  return collect((await Promise.all(entries.map(walk))).flat());
}

export function baseName(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}

/** The folder that holds all the paths, with its slash, or "". */
export function commonFolder(paths: string[]): string {
  let folder = (paths[0] ?? "").replace(/[^/]*$/, "");
  while (!paths.every((path) => path.startsWith(folder))) folder = folder.replace(/[^/]*\/$/, "");
  return folder;
}

export function areSamples(files: Files): boolean {
  return [...files.keys()].every((path) => /\.(npy|npz|png|jpe?g)$/i.test(path));
}
