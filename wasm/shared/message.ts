// The core's messages hold options as data, so that each host can name them as its users know them.
import type { Inspection, Problem, Report, SpellOption, WayOut } from "./types.ts";

export type Message = (string | WayOut)[];

/** A report and an inspection as they leave the core. */
export type CoreReport = Omit<Report, "warnings"> & { warnings: Message[] };
export type CoreInspection = Omit<Inspection, "warnings" | "problems"> & {
  warnings: Message[];
  problems: (Omit<Problem, "reason"> & { reason: Message })[];
};

const asProperty: SpellOption = ({ option, value }) =>
  `\`${option}${value === undefined ? "" : `: ${JSON.stringify(value)}`}\``;

export function spelled(message: Message, spell = asProperty): string {
  return message.map((part) => (typeof part === "string" ? part : spell(part))).join("");
}

export function spelledReport<Found extends { warnings: Message[] }>(found: Found, spell: SpellOption | undefined) {
  return { ...found, warnings: found.warnings.map((warning) => spelled(warning, spell)) };
}

export function spelledInspection(found: CoreInspection, spell: SpellOption | undefined): Inspection {
  const problems = found.problems.map((problem) => ({ ...problem, reason: spelled(problem.reason, spell) }));
  return { ...spelledReport(found, spell), problems };
}
