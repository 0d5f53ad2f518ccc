// What --help prints. The formats and their profiles come from the core.
import type { FormatOps } from "../shared/types.ts";
import { asFlag, type Flag, modelFlags, outputFlags, sampleFlags } from "./flags.ts";

function row(usage: string, help: string): string {
  return `  ${usage.padEnd(31)} ${help}`.trimEnd();
}

function flagRow({ name, placeholder, help }: Flag): string {
  return row(`--${name} ${placeholder ?? ""}`, help);
}

function formatRows({ name, title, extension, options, profiles }: FormatOps): string[] {
  const flags = options.map((option) => asFlag({ option }));
  return [
    row(`${name} (${extension})`, flags.length > 0 ? `${title}, which also takes ${flags.join(" and ")}` : title),
    ...Object.entries(profiles).map(([value, device]) => row(`  ${asFlag({ option: "target", value })}`, device)),
  ];
}

export function helpLines(formats: FormatOps[]): string[] {
  const written = formats.filter(({ writes }) => writes);
  const onlyRead = formats.filter(({ writes }) => !writes);
  return [
    "Converts neural-network models. MODEL is a file, a folder or a zip.",
    "",
    "Usage: tensorferry COMMAND",
    row("convert MODEL -o OUTPUT", "converts to the format of OUTPUT's extension, or of --to"),
    row("", "an OUTPUT that ends in .h, .c or .cc holds the model as a C array"),
    row("inspect MODEL", "describes a model; with --to or --target, says whether it converts"),
    row("verify SOURCE CONVERTED", "runs two models on the same samples and compares them"),
    row("ops [--from F] [--to F]", "lists the ops that are read and written"),
    row("serve [--port N]", "serves the web page on this machine"),
    "",
    "Options:",
    row("--to FORMAT", `the format to write: ${written.map(({ name }) => name).join(", ")}`),
    ...modelFlags.map(flagRow),
    row("--json", "prints the result as JSON"),
    row("--help, --version", ""),
    "",
    "Quantizing, verifying and describing images:",
    ...[...outputFlags, ...sampleFlags].map(flagRow),
    "",
    "Formats that are written, and their profiles:",
    ...written.flatMap(formatRows),
    "",
    "Formats that are only read:",
    ...onlyRead.map(({ name, title }) => row(name, title)),
    "",
    "Exit status: 0 done, 1 refused or mismatched, 2 bad usage, 70 internal error.",
  ];
}
