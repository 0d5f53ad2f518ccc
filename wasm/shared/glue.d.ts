// What bindings.cpp exports. scripts/build.mjs resolves the module to Emscripten's output.
declare module "#glue" {
  type Files = import("./files.ts").FileSet;

  export interface Work {
    round(): import("./core.ts").Round | undefined;
    run(item: number): boolean;
    giveFindings(): Uint8Array<ArrayBuffer>;
    absorbFindings(findings: Uint8Array): void;
    resume(): void;
    report(): string;
  }

  export interface Output extends Work {
    read(file: number, offset: number, most: number): Uint8Array<ArrayBuffer>;
  }

  export interface Bindings {
    Output: new (files: Files, entry: string, options: string, samples: Files) => Output;
    Check: new (
      files: Files,
      entry: string,
      converted: Files,
      convertedEntry: string,
      options: string,
      samples: Files,
    ) => Work;
    tryOn(
      files: Files,
      entry: string,
      converted: Files,
      convertedEntry: string,
      options: string,
      samples: Files,
      sample: number,
    ): { report: string; numbers: Float32Array };
    inspect(files: Files, entry: string, options: string, extras: Files): string;
    survey(files: Files, names: string[], entry: string | undefined): string;
    ops(options: string): string;
  }

  export default function instantiate(settings: {
    instantiateWasm(imports: WebAssembly.Imports, done: (instance: WebAssembly.Instance) => void): void;
  }): Promise<Bindings>;
}
