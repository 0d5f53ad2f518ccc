// The formats that can be written, for programs that want them as a type. Only the core knows them, so the build fills
// in this list (scripts/lib/bundle.mjs). The command line and the page call `ops`, and need none of it.

export const targetFormats: readonly string[] = [];
