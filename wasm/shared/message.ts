// The core's messages hold options as data, so that each host can name them as its users know them.
import type { Inspection, Problem, Report, SpellOption, WayOut } from "./types.ts";

export type Message = (string | WayOut)[];

/** A report and an inspection as they leave the core. */
export type CoreReport = Omit<Report, "warnings" | "hints"> & { warnings: Message[]; hints: Message[] };
export type CoreInspection = Omit<Inspection, "warnings" | "problems"> & {
  warnings: Message[];
  problems: (Omit<Problem, "reason" | "waysOut"> & { reason: Message })[];
};

function asProperty({ option, value }: WayOut): string {
  const property = value === undefined ? option : `${option}: ${JSON.stringify(value)}`;
  return `\`${property}\``;
}

export function spelled(message: Message, spell: SpellOption = asProperty): string {
  return message.map((part) => (typeof part === "string" ? part : spell(part))).join("");
}

export function waysOutIn(message: Message): WayOut[] {
  return message.filter((part) => typeof part !== "string");
}

function spelledEach(messages: Message[], spell: SpellOption | undefined): string[] {
  return messages.map((message) => spelled(message, spell));
}

export function spelledReport(found: CoreReport, spell: SpellOption | undefined): Report {
  return { ...found, warnings: spelledEach(found.warnings, spell), hints: spelledEach(found.hints, spell) };
}

export function spelledInspection(found: CoreInspection, spell: SpellOption | undefined): Inspection {
  const problems = found.problems.map(({ op, reason, nodes }) => ({
    op,
    reason: spelled(reason, spell),
    waysOut: waysOutIn(reason),
    nodes,
  }));
  return { ...found, warnings: spelledEach(found.warnings, spell), problems };
}
