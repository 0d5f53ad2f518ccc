// How the values of options are typed. An empty field is `undefined`, and text that means nothing throws.

export interface Notation<Value> {
  parse(text: string): Value;
  print(value: Value): string;
}

function complain(wanted: string): never {
  throw new SyntaxError(`needs ${wanted}`);
}

function numberIn(word: string): number {
  return /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(word) ? Number(word) : Number.NaN;
}

/** With or without the brackets of Python and JSON. */
function itemsOf(text: string): string[] {
  return text
    .replaceAll("−", "-")
    .replace(/^[[(]|[\])]$/g, "")
    .split(/[,\s]+/)
    .filter(Boolean);
}

export const size: Notation<number> = {
  parse: (text) => (/^0*[1-9]\d{0,8}$/.test(text) ? Number(text) : complain("a whole number from 1")),
  print: String,
};

export const shape: Notation<readonly (number | null)[]> = {
  parse: (text) =>
    itemsOf(text.replace(/[x×]/g, ",")).map((item) => (/^(\?|-1|None)$/.test(item) ? null : size.parse(item))),
  print: (sizes) => sizes.map((one) => one ?? "?").join(", "),
};

export const numbers: Notation<readonly number[]> = {
  parse(text) {
    const all = itemsOf(text).map(numberIn);
    return all.length > 0 && all.every(Number.isFinite) ? all : complain("numbers with commas between them");
  },
  print: (all) => all.join(", "),
};

export const share: Notation<number> = {
  parse(text) {
    const value = text.endsWith("%") ? numberIn(text.slice(0, -1).trim()) / 100 : numberIn(text);
    return value > 0 && value < 1 ? value : complain("a share between 0 and 1, such as 0.05 or 5%");
  },
  print: String,
};

export const names: Notation<readonly string[]> = {
  parse: (text) => text.split(",").flatMap((name) => name.trim() || []),
  print: (all) => all.join(", "),
};
