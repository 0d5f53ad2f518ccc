// scripts/build.mjs supplies these as strings. Nothing is loaded by address, so the package needs no configuration in
// any bundler, and runs from file://.
declare module "#worker-source" {
  const source: string;
  export default source;
}

declare module "#wasm-gzip-base64" {
  const encoded: string;
  export default encoded;
}
