// Paths have forward slashes, and may lead into a zip.

export function baseName(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}

/** With its slash, or "". */
export function folderOf(path: string): string {
  return path.slice(0, path.lastIndexOf("/") + 1);
}

export function isFolder(entry: string, paths: Iterable<string>): boolean {
  return [...paths].some((path) => path.startsWith(`${entry}/`));
}

/** Names that exporters give to every model. The folder's name then says more. */
const commonStems = /^(model|saved_model|config|deploy|)$/i;

/** What to name the result of a model after. */
export function stemOf(entry: string, paths: Iterable<string>): string {
  const path = isFolder(entry, paths) ? entry : entry.replace(/\.\w+$/, "");
  const parts = path.split("/").map((part) => part.replace(/\.zip$/i, ""));
  return parts.findLast((part) => !commonStems.test(part)) ?? "model";
}
