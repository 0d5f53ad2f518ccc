// The options, as a form that holds only what applies to this model and format.
import { useState } from "preact/hooks";
import type { Layout } from "tensorferry";
import { type Ends, withCacheFolded } from "../../wasm/shared/format.ts";
import { fields } from "../state/fields.ts";
import { modelName } from "../state/files.ts";
import {
  ends,
  fixesCache,
  format,
  formatOptions,
  formatTakes,
  isQuantized,
  options,
  original,
  setEntry,
  setFormatOptions,
  setOptions,
  withChanges,
} from "../state/model.ts";
import * as notations from "../state/notations.ts";
import { cArray, workers } from "../state/output.ts";
import { Group } from "./common.tsx";
import { Choice, Field, Picked, Switch, TypedField } from "./fields.tsx";
import { DynamicAxes, FixedShapes, SharedAxes } from "./shapes.tsx";

function Renames({ model }: { model: Ends }) {
  const names = new Set([...model.inputs, ...model.outputs].map(({ name }) => name));
  const renamed = new Map(Object.entries(options.value.rename ?? {}));
  return (
    <Group title={fields.rename.label} items={[...names]}>
      {(name) => (
        <Field label={name}>
          <input
            type="text"
            placeholder="same name"
            value={renamed.get(name) ?? ""}
            onInput={({ currentTarget }) => setEntry("rename", name, currentTarget.value)}
          />
        </Field>
      )}
    </Group>
  );
}

function FormatSize({ option }: { option: "opset" | "context" }) {
  if (!formatTakes(option)) return null;
  return (
    <TypedField
      key={format.value}
      option={option}
      notation={notations.size}
      hint="default"
      value={formatOptions.value[format.value]?.[option]}
      onChange={(size) => setFormatOptions({ [option]: size })}
    />
  );
}

function Threads() {
  const choose = (count: number | undefined) => {
    workers.value = count;
  };
  return (
    <TypedField
      option="workers"
      notation={notations.size}
      hint="one for each core"
      value={workers.value}
      onChange={choose}
    />
  );
}

function CArray() {
  const choices = { "": "No", ".h": "Header (.h)", ".c": "C source (.c)", ".cc": "C++ source (.cc)" };
  const choose = (extension: string) => {
    cArray.value = extension;
  };
  return <Choice label="As a C array" value={cArray.value} choices={choices} onChange={choose} />;
}

function Cuts() {
  const hints = { inputs: "tensors", outputs: "tensors", bypass: "nodes" };
  return (
    <div class="group">
      <h3>Type names, or click a tensor or a node in the source graph</h3>
      {(["inputs", "outputs", "bypass"] as const).map((option) => (
        <TypedField
          key={option}
          option={option}
          notation={notations.names}
          hint={hints[option]}
          value={options.value[option]}
          onChange={(names) => setOptions({ [option]: names })}
        />
      ))}
    </div>
  );
}

/** One layout for all of the images, or one for each. */
function Layouts({ images }: { images: string[] }) {
  const { ioLayout } = options.value;
  const [wantsEach, setWantsEach] = useState(false);
  const isEach = wantsEach || typeof ioLayout === "object";
  const each = new Map(Object.entries(typeof ioLayout === "object" ? ioLayout : {}));
  const choose = (to: Layout | "each") => {
    setWantsEach(to === "each");
    setOptions({ ioLayout: to === "each" ? undefined : to });
  };
  const choices = { ...fields.ioLayout.choices, ...((isEach || images.length > 1) && { each: "Choose for each" }) };
  return (
    <>
      <Choice option="ioLayout" value={isEach ? "each" : ioLayout} choices={choices} onChange={choose} />
      <Group items={isEach ? images : []}>
        {(name) => (
          <Choice
            label={name}
            value={each.get(name)}
            choices={fields.ioLayout.choices}
            onChange={(to) => setEntry("ioLayout", name, to)}
          />
        )}
      </Group>
    </>
  );
}

export function Options() {
  const model = ends.value && withCacheFolded(ends.value);
  const signatures = original.value.value?.signatures ?? [];
  if (!model) return null;
  const { signature, state, dequantize, allow, inputs, outputs, bypass } = options.value;
  const chooseSignature = (key: string) => {
    options.value = withChanges({}, { signature: key });
  };
  const images = [...model.inputs, ...model.outputs].flatMap(({ name, shape }) =>
    (shape?.length ?? 4) === 4 ? name : [],
  );
  return (
    <section aria-label="Options">
      <h2>Options</h2>
      {signatures.length > 1 && (
        <Choice
          option="signature"
          value={signature}
          choices={{ "": "Default", ...Object.fromEntries(signatures.filter(Boolean).map((key) => [key, key])) }}
          onChange={chooseSignature}
        />
      )}
      {images.length > 0 && <Layouts key={modelName.value} images={images} />}
      {isQuantized.value && (
        <Switch option="dequantize" isOn={dequantize} onChange={(isOn) => setOptions({ dequantize: isOn })} />
      )}
      {fixesCache(format.value) ? (
        <FormatSize option="context" />
      ) : (
        <div data-option="inputShapes dims">
          <DynamicAxes inputs={model.inputs} />
          <SharedAxes />
        </div>
      )}
      <Picked title="Starts at" names={inputs} onChange={(names) => setOptions({ inputs: names })} />
      <Picked title="Ends at" names={outputs} onChange={(names) => setOptions({ outputs: names })} />
      <Picked title="Bypasses" names={bypass} onChange={(names) => setOptions({ bypass: names })} />
      <details>
        <summary>More options</summary>
        <Choice option="state" value={state} onChange={(to) => setOptions({ state: to })} />
        <Choice option="allow" value={allow?.[0]} onChange={(to) => setOptions({ allow: to ? [to] : undefined })} />
        <FormatSize option="opset" />
        <CArray />
        <Threads />
        {!fixesCache(format.value) && <FixedShapes inputs={model.inputs} />}
        <div data-option="rename">
          <Renames model={model} />
        </div>
        <Cuts />
      </details>
    </section>
  );
}
