// Turns whatever was dropped, picked or pasted into files by path.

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

function collect(entries: Entry[]): Files {
  return new Map(entries.filter(([path]) => !/(^|\/)(__MACOSX\/|\.DS_Store$|\.git\/)/.test(path)));
}

export function pickedFiles(files: Iterable<File>): Files {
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

export function isZip(files: Files): boolean {
  return files.size === 1 && [...files.keys()].every((path) => /\.zip$/i.test(path));
}

export function areSamples(files: Files): boolean {
  return [...files.keys()].every((path) => /\.(npy|npz|png|jpe?g)$/i.test(path));
}
