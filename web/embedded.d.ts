// What scripts/lib/bundle.mjs supplies.

/** False in the self-contained file, which has no service worker and no other files. */
declare const IS_SITE: boolean;
declare const SITE_FILES: string[];
declare const SITE_VERSION: string;

declare module "#layout-worker-source" {
  const source: string;
  export default source;
}

declare module "*.onnx" {
  const bytes: Uint8Array<ArrayBuffer>;
  export default bytes;
}
