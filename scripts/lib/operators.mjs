// The text of docs/operators.md.
import { capture } from "./process.mjs";

const introduction = `# Operators

These are the tables that \`tensorferry ops\` prints; \`npm run operators\` writes this page from them. An op that is read
need not be one that the target has: it is then built from ops that it does have. To learn whether one model converts,
use \`tensorferry inspect MODEL --to FORMAT\`. The [format pages](formats) have the exceptions.`;

/**
 * @param {string} verb
 * @param {string[] | null} ops
 */
function paragraphs(verb, ops) {
  return ops ? [`**${verb} ${ops.length}:** ${ops.map((op) => `\`${op}\``).join(", ")}`] : [];
}

/** @returns {Promise<import("../../wasm/shared/types.ts").FormatOps[]>} */
export async function builtFormats() {
  return JSON.parse(await capture([process.execPath, "dist/cli.cjs", "ops", "--json"])).formats;
}

export async function operatorsPage() {
  const sections = (await builtFormats()).flatMap(({ title, reads, writes }) => [
    `## ${title}`,
    ...paragraphs("Reads", reads),
    ...paragraphs("Writes", writes),
  ]);
  return `${[introduction, ...sections].join("\n\n")}\n`;
}
