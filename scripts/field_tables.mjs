// Writes the field table of one .proto file as C++, for src/formats/text_proto: `field_tables.mjs SCHEMA HEADER`.
// It reads the part of the language that our schemas use: messages, enums and oneofs, without imports or maps.
import fs from "node:fs";
import path from "node:path";

/** @typedef {{ scope: string, name: string, number: string, type?: string, repeated?: boolean }} Entry */

/** @type {Record<string, string>} */
const scalarKinds = {
  int32: "Integer32",
  int64: "Integer64",
  uint32: "Unsigned32",
  uint64: "Unsigned64",
  bool: "Bool",
  float: "Float",
  double: "Double",
  string: "String",
  bytes: "Binary",
};

/** @param {string} source */
function parse(source) {
  /** @type {Map<string, string>} */
  const kinds = new Map();
  /** @type {Entry[]} */
  const entries = [];
  const scopes = [""];
  for (const [, words = "", end] of source.replace(/\/\/.*|\[.*?\]/g, "").matchAll(/([^{};]*)([{};])/g)) {
    const scope = scopes.at(-1) ?? "";
    const [keyword, name] = words.trim().split(/\s+/);
    const field = words.match(/^\s*(?:(optional|required|repeated)\s+)?(?:([\w.]+)\s+)?(\w+)\s*=\s*(-?\d+)\s*$/);
    if (end === "}") scopes.pop();
    else if (end === "{" && keyword === "oneof") scopes.push(scope);
    else if (end === "{") {
      scopes.push(`${scope}.${name}`);
      kinds.set(`${scope}.${name}`, keyword === "enum" ? "Enum" : "Message");
    } else if (field) {
      const [, label, type, fieldName = "", number = ""] = field;
      entries.push({ scope, name: fieldName, number, type, repeated: label === "repeated" });
    }
  }
  return { kinds, entries };
}

const [schema = "", header = ""] = process.argv.slice(2);
const { kinds, entries } = parse(fs.readFileSync(schema, "utf8"));
const scopes = [...kinds.keys()];

/** @param {Entry} entry */
function row({ scope, name, number, type = "int32", repeated = false }) {
  let outer = scope;
  while (outer && !kinds.has(`${outer}.${type}`)) outer = outer.slice(0, outer.lastIndexOf("."));
  const target = `${outer}.${type}`;
  const kind = scalarKinds[type] ?? kinds.get(target);
  if (!kind) throw new Error(`${schema}: the type ${type} of ${name} is not supported`);
  const cells = [`"${name}"`, number, scopes.indexOf(scope), scopes.indexOf(target), `TextField::${kind}`, repeated];
  return `  {${cells.join(", ")}},\n`;
}

const roots = scopes.map(
  (scope, i) => `inline constexpr TextSchema ${scope.slice(1).replaceAll(".", "_")}{all, ${i}};\n`,
);
fs.writeFileSync(
  header,
  `#pragma once
#include "formats/encodings/text_proto/schema.h"
namespace ferry::${path.parse(schema).name}_fields {
inline constexpr TextField all[] = {
${entries.map(row).join("")}};
${roots.join("")}}
`,
);
