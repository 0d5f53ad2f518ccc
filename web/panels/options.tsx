// The options, as a form that holds only what applies to this model and format.
import { useState } from "preact/hooks";
import type { Layout, Tensor } from "tensorferry";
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
  setFormatOptions,
  setOptions,
  sharedAxes,
  withChanges,
} from "../state/model.ts";
import * as notations from "../state/notations.ts";
import { isCArray, workers } from "../state/output.ts";
import { Group } from "./common.tsx";
import { Choice, Field, Picked, Switch, TypedField, TypedInput } from "./fields.tsx";

/** Sets or, given nothing, removes one entry of an option that maps names to values. */
function setEntry(option: "inputShapes" | "dims" | "rename" | "ioLayout", name: string, value: unknown): void {
  const before = options.value[option];
  setOptions({
    [option]: withChanges<Record<string, unknown>>(typeof before === "object" ? before : {}, { [name]: value }),
  });
}

function chosenShape(name: string) {
  return new Map(Object.entries(options.value.inputShapes ?? {})).get(name);
}

function RankedShape({ name, shape }: { name: string; shape: NonNullable<Tensor["shape"]> }) {
  const declared = shape.map((size) => (typeof size === "number" ? size : null));
  const chosen = chosenShape(name) ?? declared;
  const setAxis = (axis: number, size: number | null) => {
    const next = chosen.map((before, index) => (index === axis ? size : before));
    setEntry("inputShapes", name, next.some((now, index) => now !== declared[index]) && next);
  };
  return shape.map((size, axis) =>
    typeof size === "number" ? (
      <span key={axis}>{size}</span>
    ) : (
      <TypedInput
        notation={notations.size}
        key={axis}
        label={`${name}, axis ${axis}`}
        hint={size ?? "any"}
        value={chosen[axis] ?? undefined}
        onChange={(to) => setAxis(axis, to ?? null)}
      />
    ),
  );
}

function UnrankedShape({ name }: { name: string }) {
  return (
    <TypedInput
      label={`Shape of ${name}`}
      notation={notations.shape}
      hint="any shape"
      value={chosenShape(name)}
      onChange={(sizes) => setEntry("inputShapes", name, sizes)}
    />
  );
}

function DynamicAxes({ inputs }: { inputs: Tensor[] }) {
  const dynamic = inputs.filter(({ shape }) => !shape?.every((size) => typeof size === "number"));
  return (
    <Group title={`${fields.inputShapes.label} (leave empty to keep them so)`} items={dynamic}>
      {({ name, shape }) => (
        <div key={name} class="field">
          <span class="name">{name}</span>
          <span class="axes">{shape ? <RankedShape name={name} shape={shape} /> : <UnrankedShape name={name} />}</span>
        </div>
      )}
    </Group>
  );
}

function SharedAxes() {
  const sizes = new Map(Object.entries(options.value.dims ?? {}));
  return (
    <Group title="Or fix an axis in all inputs" items={sharedAxes.value}>
      {(axis) => (
        <div key={axis} class="field">
          <span class="name">{axis}</span>
          <TypedInput
            label={`Every ${axis}`}
            notation={notations.size}
            hint="any"
            value={sizes.get(axis)}
            onChange={(size) => setEntry("dims", axis, size)}
          />
        </div>
      )}
    </Group>
  );
}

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
  const choose = (isOn: boolean) => {
    isCArray.value = isOn;
  };
  return <Switch label="As a C array" isOn={isCArray.value} onChange={choose} />;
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
        <div data-option="rename">
          <Renames model={model} />
        </div>
        <Cuts />
      </details>
    </section>
  );
}
