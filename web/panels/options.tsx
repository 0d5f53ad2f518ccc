// The options, as a form that holds only what applies to this model and format.
import type { Inspection, Tensor } from "tensorferry";
import { fields } from "../state/fields.ts";
import {
  format,
  formatOptions,
  formatTakes,
  isQuantized,
  options,
  original,
  setFormatOptions,
  setOptions,
  withChanges,
} from "../state/model.ts";
import { Group } from "./common.tsx";
import { Choice, Field, NumberInput, Picked, Switch } from "./fields.tsx";

/** Sets or, given nothing, removes one entry of an option that maps names to values. */
function setEntry(option: "inputShapes" | "rename", name: string, value: unknown): void {
  setOptions({ [option]: withChanges<Record<string, unknown>>(options.value[option], { [name]: value }) });
}

function RankedShape({ name, shape }: { name: string; shape: NonNullable<Tensor["shape"]> }) {
  const declared = shape.map((size) => (typeof size === "number" ? size : null));
  const chosen = new Map(Object.entries(options.value.inputShapes ?? {})).get(name) ?? declared;
  const setAxis = (axis: number, size: number | null) => {
    const next = chosen.map((before, index) => (index === axis ? size : before));
    setEntry("inputShapes", name, next.some((now, index) => now !== declared[index]) && next);
  };
  return shape.map((size, axis) =>
    typeof size === "number" ? (
      <span key={axis}>{size}</span>
    ) : (
      <NumberInput
        key={axis}
        label={`${name}, axis ${axis}`}
        hint={size ?? "any"}
        value={chosen[axis]}
        onChange={(to) => setAxis(axis, to)}
      />
    ),
  );
}

function UnrankedShape({ name }: { name: string }) {
  const set = (text: string) => {
    const sizes = text.match(/\d+|\?/g)?.map((size) => (size === "?" ? null : Number(size)));
    setEntry("inputShapes", name, sizes);
  };
  return (
    <input
      type="text"
      aria-label={`Shape of ${name}`}
      placeholder="1, 224, 224, 3"
      onInput={({ currentTarget }) => set(currentTarget.value)}
    />
  );
}

function DynamicAxes({ inputs }: { inputs: Tensor[] }) {
  const dynamic = inputs.filter(({ shape }) => !shape?.every((size) => typeof size === "number"));
  return (
    <Group title={`${fields.inputShapes.label} (leave empty to keep them so)`} items={dynamic}>
      {({ name, shape }) => (
        <div class="field">
          <span class="name">{name}</span>
          <span class="axes">{shape ? <RankedShape name={name} shape={shape} /> : <UnrankedShape name={name} />}</span>
        </div>
      )}
    </Group>
  );
}

function Renames({ model }: { model: Inspection }) {
  const { inputs = [], outputs, rename } = options.value;
  const namesOf = (tensors: Tensor[]) => tensors.map(({ name }) => name);
  const names = new Set([
    ...namesOf(model.inputs),
    ...inputs,
    ...(outputs ?? namesOf(model.outputs)),
    ...Object.keys(rename ?? {}),
  ]);
  const renamed = new Map(Object.entries(rename ?? {}));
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

function Opset() {
  return (
    <Field option="opset">
      <NumberInput
        label={fields.opset.label}
        hint="default"
        value={formatOptions.value[format.value]?.opset}
        onChange={(opset) => setFormatOptions({ opset: opset ?? undefined })}
      />
    </Field>
  );
}

export function Options() {
  const model = original.value.value;
  if (!model) return null;
  const { ioLayout, signature, state, dequantize, allow, inputs, outputs, bypass } = options.value;
  const chooseSignature = (key: string) => {
    options.value = { signature: key };
  };
  const hasImages = [...model.inputs, ...model.outputs].some(({ shape }) => (shape?.length ?? 4) === 4);
  return (
    <section aria-label="Options">
      <h2>Options</h2>
      {model.signatures.length > 1 && (
        <Choice
          option="signature"
          value={signature}
          choices={{ "": "Default", ...Object.fromEntries(model.signatures.filter(Boolean).map((key) => [key, key])) }}
          onChange={chooseSignature}
        />
      )}
      {hasImages && <Choice option="ioLayout" value={ioLayout} onChange={(to) => setOptions({ ioLayout: to })} />}
      {isQuantized.value && (
        <Switch option="dequantize" isOn={dequantize} onChange={(isOn) => setOptions({ dequantize: isOn })} />
      )}
      <div data-option="inputShapes dims">
        <DynamicAxes inputs={model.inputs} />
      </div>
      <Picked title="Starts at" names={inputs} onChange={(names) => setOptions({ inputs: names })} />
      <Picked title="Ends at" names={outputs} onChange={(names) => setOptions({ outputs: names })} />
      <Picked title="Bypasses" names={bypass} onChange={(names) => setOptions({ bypass: names })} />
      <details>
        <summary>More options</summary>
        <Choice option="state" value={state} onChange={(to) => setOptions({ state: to })} />
        <Choice option="allow" value={allow?.[0]} onChange={(to) => setOptions({ allow: to ? [to] : undefined })} />
        {formatTakes("opset") && <Opset />}
        <div data-option="rename">
          <Renames model={model} />
        </div>
        <p class="muted" data-option="inputs outputs bypass keepFloat" tabIndex={-1}>
          To cut the model, click a tensor in the source graph. To bypass a node or keep it float, click that.
        </p>
      </details>
    </section>
  );
}
