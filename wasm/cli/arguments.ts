import { type ParseArgsConfig, parseArgs } from "node:util";
import { fail } from "../shared/error.ts";
import { asFlag, type Flag, type FlagOptions, single } from "./flags.ts";

export interface Grammar {
  /** The placeholders of the positional arguments, all required. */
  operands: string[];
  /** The command's own flags that take a value. */
  flags: string[];
  /** The flags that become options of the API. */
  options?: Flag[];
}

export interface Arguments {
  operands: string[];
  flags: Record<string, string | undefined>;
  options: FlagOptions;
  json: boolean;
}

function tokenize(args: string[], grammar: Grammar) {
  const options: NonNullable<ParseArgsConfig["options"]> = { json: { type: "boolean", multiple: true } };
  for (const name of grammar.flags) {
    options[name] = { type: "string", multiple: true, ...(name === "output" && { short: "o" }) };
  }
  for (const { name, placeholder } of grammar.options ?? []) {
    options[name] = { type: placeholder ? "string" : "boolean", multiple: true };
  }
  try {
    const { values, positionals } = parseArgs({ args, options, allowPositionals: true });
    return { values: values as Record<string, string[] | undefined>, positionals };
  } catch (error) {
    const message = (error as Error).message.replace(/\. To specify a positional.*/s, "");
    fail("usage", message.charAt(0).toLowerCase() + message.slice(1));
  }
}

export function parseArguments(args: string[], grammar: Grammar): Arguments {
  const { values, positionals } = tokenize(args, grammar);
  const [lacking, extra] = [grammar.operands[positionals.length], positionals[grammar.operands.length]];
  if (lacking !== undefined) fail("usage", `${lacking} is missing`);
  if (extra !== undefined) fail("usage", `unexpected argument "${extra}"`);
  const options = (grammar.options ?? []).flatMap(({ name, option, syntax }) => {
    return values[name] ? [[option, syntax.parse(values[name], name)]] : [];
  });
  return {
    operands: positionals,
    flags: Object.fromEntries(grammar.flags.map((name) => [name, values[name] && single(values[name], name)])),
    options: { ...Object.fromEntries(options), spellOption: asFlag },
    json: "json" in values,
  };
}
