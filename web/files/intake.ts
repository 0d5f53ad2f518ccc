// Turns whatever was dropped, picked or pasted into files by path.

export type Files = Map<string, File>;

type Entry = [path: string, content: File];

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

async function* walkHandle(handle: FileSystemHandle, folder = ""): AsyncGenerator<Entry> {
  const path = folder + handle.name;
  if (handle instanceof FileSystemFileHandle) yield [path, await handle.getFile()];
  else for await (const child of (handle as FileSystemDirectoryHandle).values()) yield* walkHandle(child, `${path}/`);
}

type Item = DataTransferItem & { getAsFileSystemHandle?(): Promise<FileSystemHandle | null> };

/** For a drop or a paste. It must be called while the event is being handled. */
export async function transferredFiles(transfer: DataTransfer): Promise<Files> {
  const items: Item[] = [...transfer.items];
  const entries = items.flatMap((item) => item.webkitGetAsEntry() ?? []);
  if (!entries.some((entry) => entry.isDirectory)) return pickedFiles(transfer.files);
  // On a page that was opened from disk, Chromium can read a folder only through handles.
  const handles = location.protocol === "file:" ? items.flatMap((item) => item.getAsFileSystemHandle?.() ?? []) : [];
  try {
    if (handles.length === 0) return collect((await Promise.all(entries.map(walk))).flat());
    const found: Entry[] = [];
    for (const handle of await Promise.all(handles))
      if (handle) for await (const entry of walkHandle(handle)) found.push(entry);
    return collect(found);
  } catch (cause) {
    throw new Error("the browser would not read the folder that was dropped; choose it with the button instead", {
      cause,
    });
  }
}
