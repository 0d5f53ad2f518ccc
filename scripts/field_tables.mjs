// Writes the field table of one .proto file as C++, for src/formats/encodings/text_proto, from protoc's descriptor of
// it: `field_tables.mjs PROTOC SCHEMA HEADER`.
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";

/**
 * A message of descriptor.proto: its nested messages, and its scalar fields as text.
 * @typedef {{ messages: Record<string, Descriptor[]>, texts: Record<string, string> }} Descriptor
 * @typedef {{ name: string, members: Descriptor[] }} Type a message with its fields, or an enum with its values
 */

/** @type {Record<string, string>} the TextField::Kind for each type of field that the text reader can encode */
const kinds = {
  TYPE_INT32: "Integer32",
  TYPE_INT64: "Integer64",
  TYPE_UINT32: "Unsigned32",
  TYPE_UINT64: "Unsigned64",
  TYPE_BOOL: "Bool",
  TYPE_FLOAT: "Float",
  TYPE_DOUBLE: "Double",
  TYPE_STRING: "String",
  TYPE_BYTES: "Binary",
  TYPE_ENUM: "Enum",
  TYPE_MESSAGE: "Message",
};

/**
 * protoc prints a message with one of `key {`, `key: value` and `}` on each line.
 * @param {IterableIterator<string>} lines
 * @returns {Descriptor}
 */
function readMessage(lines) {
  /** @type {Descriptor} */
  const message = { messages: {}, texts: {} };
  for (const line of lines) {
    const [key = "", value = ""] = line.trim().split(" ");
    if (key === "}") break;
    if (value === "{") message.messages[key] = [...(message.messages[key] ?? []), readMessage(lines)];
    else message.texts[key.slice(0, -1)] = value.replaceAll('"', "");
  }
  return message;
}

/**
 * @param {string} protoc
 * @param {string} schema
 * @param {string} binary where to keep the descriptor
 */
function describe(protoc, schema, binary) {
  execFileSync(protoc, [`--descriptor_set_out=${binary}`, `--proto_path=${path.dirname(schema)}`, schema]);
  const decoding = ["--decode=google.protobuf.FileDescriptorSet", "google/protobuf/descriptor.proto"];
  const printed = execFileSync(protoc, decoding, { input: fs.readFileSync(binary), encoding: "utf8" });
  const [file] = readMessage(printed.split("\n").values()).messages.file ?? [];
  if (!file) throw new Error(`protoc gave no descriptor for ${schema}`);
  return file;
}

/**
 * The messages and enums within a file or a message, at any depth, named by their path from there.
 * @param {Descriptor} scope
 * @returns {Type[]}
 */
function typesIn({ messages: { message_type = [], nested_type = [], enum_type = [] } }, prefix = "") {
  return [...message_type, ...nested_type, ...enum_type].flatMap((type) => {
    const name = prefix + type.texts.name;
    return [{ name, members: type.messages.field ?? type.messages.value ?? [] }, ...typesIn(type, `${name}.`)];
  });
}

const [protoc = "", schema = "", header = ""] = process.argv.slice(2);
const file = describe(protoc, schema, `${header}.descriptor`);
const types = typesIn(file);
const packagePrefix = file.texts.package ? `.${file.texts.package}.` : ".";

/**
 * @param {Descriptor} member an enum's value has only a name and a number
 * @param {number} owner
 */
function row({ texts: { name, number, label, type = "TYPE_INT32", type_name } }, owner) {
  const held = types.findIndex((known) => packagePrefix + known.name === type_name);
  if (!kinds[type] || (type_name && held < 0)) throw new Error(`${schema}: the type of ${name} is not supported`);
  return `  {"${name}", ${number}, ${owner}, ${held}, TextField::${kinds[type]}, ${label === "LABEL_REPEATED"}},`;
}

const lines = [
  "#pragma once",
  '#include "formats/encodings/text_proto/schema.h"',
  `namespace ferry::${path.parse(schema).name}_fields {`,
  "inline constexpr TextField all[] = {",
  ...types.flatMap(({ members }, id) => members.map((member) => row(member, id))),
  "};",
  ...types.map(({ name }, id) => `inline constexpr TextSchema ${name.replaceAll(".", "_")}{all, ${id}};`),
  "}",
];
fs.writeFileSync(header, `${lines.join("\n")}\n`);
