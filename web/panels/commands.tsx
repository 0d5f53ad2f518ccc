// The same conversion for a shell and for a program.
import { useState } from "preact/hooks";
import { flagsFor } from "../../wasm/cli/flags.ts";
import { outputName } from "../state/conversion.ts";
import { labels, model } from "../state/files.ts";
import { format } from "../state/model.ts";
import { cArray, isCalibrated, settingsFor } from "../state/output.ts";

/** Names come from the model, so whatever a shell could act on is quoted. */
function shellWord(word: string): string {
  return /^[\w,./:=@+-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}

function Snippet({ title, code }: { title: string; code: string }) {
  const [copied, setCopied] = useState<string>();
  const copy = () => navigator.clipboard.writeText(code).then(() => setCopied(code));
  return (
    <div class="group">
      <div class="pair">
        <h3>{title}</h3>
        <button type="button" class="link" aria-label={`Copy the ${title}`} onClick={copy}>
          {copied === code ? "Copied" : "Copy"}
        </button>
      </div>
      <pre>{code}</pre>
    </div>
  );
}

export function Commands() {
  const [source, output] = [model.value?.entry || ".", outputName.value].map((name) => name.replace(/^-/, "./-"));
  const { to, labels: labelFile, ...plain } = settingsFor(format.value);
  const paths = {
    ...(isCalibrated.value && { calibration: "samples/" }),
    ...(labelFile && { labels: labels.value?.name }),
  };
  const settings = { ...plain, ...paths };
  // A C array's name does not say which format it holds.
  const formatFlag = cArray.value ? ["--to", format.value] : [];
  const words = ["tensorferry", "convert", source ?? "", "-o", output ?? "", ...formatFlag, ...flagsFor(settings)];
  const fields = Object.entries({
    to,
    ...(cArray.value && { outputName: output }),
    ...settings,
  }).map(([key, value]) => `  ${key}: ${JSON.stringify(value)},`);
  const call = [
    'import { convert } from "tensorferry";',
    `const result = await convert(${JSON.stringify(source)}, {`,
    ...fields,
    "});",
    `await result.save(${JSON.stringify(output)});`,
  ];
  return (
    <details>
      <summary>The same from a shell or a program</summary>
      <Snippet title="command" code={words.map(shellWord).join(" ")} />
      <Snippet title="JavaScript" code={call.join("\n")} />
    </details>
  );
}
