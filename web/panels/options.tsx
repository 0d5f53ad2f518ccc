// The options, as a form that holds only what applies to this model and format.
import type { ComponentChildren } from "preact";
import type { Inspection, ModelOptions, Tensor } from "tensorferry";
import { format, formatOptions, formats, options, original, setOptions, withChanges } from "../state/model.ts";
import { Group } from "./common.tsx";

function Field({ label, children }: { label: string; children: ComponentChildren }) {
  return (
    // biome-ignore lint/a11y/noLabelWithoutControl: the control is the child
    <label class="field">
      <span>{label}</span>
      {children}
    </label>
  );
}

interface ChoiceProps {
  label: string;
  value: unknown;
  choices: [value: string, text: string][];
  onChange(value: never): void;
}

function Choice({ label, value, choices, onChange }: ChoiceProps) {
  return (
    <Field label={label}>
      <select value={String(value ?? "")} onChange={({ currentTarget }) => onChange(currentTarget.value as never)}>
        {choices.map(([choice, text]) => (
          <option key={choice} value={choice}>
            {text}
          </option>
        ))}
      </select>
    </Field>
  );
}

function NumberInput(props: {
  label: string;
  value?: number | null;
  hint: string;
  onChange(value: number | null): void;
}) {
  return (
    <input
      type="number"
      min={1}
      aria-label={props.label}
      placeholder={props.hint}
      value={props.value ?? ""}
      onInput={({ currentTarget }) => props.onChange(currentTarget.value ? currentTarget.valueAsNumber : null)}
    />
  );
}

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
    <Group title="Dynamic axes (leave empty to keep them so)" items={dynamic}>
      {({ name, shape }) => (
        <div class="field">
          <span class="name">{name}</span>
          <span class="axes">{shape ? <RankedShape name={name} shape={shape} /> : <UnrankedShape name={name} />}</span>
        </div>
      )}
    </Group>
  );
}

const editTitles = { inputs: "Starts at", outputs: "Ends at", bypass: "Bypasses" } as const;

function Edits({ option }: { option: keyof typeof editTitles }) {
  const names = options.value[option] ?? [];
  const undo = (name: string) => setOptions({ [option]: names.filter((other) => other !== name) });
  return (
    <Group title={editTitles[option]} items={names}>
      {(name) => (
        <span class="pair">
          <span class="name">{name}</span>
          <button
            type="button"
            class="link"
            aria-label={`Undo: ${editTitles[option]} ${name}`}
            onClick={() => undo(name)}
          >
            Undo
          </button>
        </span>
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
    <Group title="Rename" items={[...names]}>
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

function FormatFields() {
  const to = format.value;
  const chosen = formatOptions.value[to];
  const set = (changes: ModelOptions) => {
    formatOptions.value = { ...formatOptions.value, [to]: withChanges(chosen, changes) };
  };
  const profiles = formats.value.value?.find(({ name }) => name === to)?.profiles ?? [];
  const choices = profiles.map(({ name, about }): [string, string] => [name, `${name}: ${about}`]);
  return (
    <>
      {choices.length > 0 && (
        <Choice
          label="Device profile"
          value={chosen?.target}
          choices={[["", "Default"], ...choices]}
          onChange={(target) => set({ target })}
        />
      )}
      {to === "onnx" && (
        <Field label="Opset">
          <NumberInput
            label="Opset"
            hint="default"
            value={chosen?.opset}
            onChange={(opset) => set({ opset: opset ?? undefined })}
          />
        </Field>
      )}
    </>
  );
}

const layouts: ChoiceProps["choices"] = [
  ["", "As in the source"],
  ["nhwc", "Channels last (NHWC)"],
  ["nchw", "Channels first (NCHW)"],
];
const states: ChoiceProps["choices"] = [
  ["", "Keep"],
  ["expose", "As inputs and outputs"],
  ["reset", "Afresh at each run"],
];

export function Options() {
  const model = original.value.value;
  if (!model) return null;
  const { ioLayout, signature, state, dequantize } = options.value;
  const chooseSignature = (key: string) => {
    options.value = { signature: key };
  };
  const hasImages = [...model.inputs, ...model.outputs].some(({ shape }) => (shape?.length ?? 4) === 4);
  const isQuantized = model.graphs.some(({ values }) => values.some(({ quantization }) => quantization));
  return (
    <section aria-label="Options">
      <h2>Options</h2>
      {model.signatures.length > 1 && (
        <Choice
          label="Signature"
          value={signature}
          choices={[["", "Default"], ...model.signatures.map((key): [string, string] => [key, key])]}
          onChange={chooseSignature}
        />
      )}
      {hasImages && (
        <Choice
          label="Image layout"
          value={ioLayout}
          choices={layouts}
          onChange={(to) => setOptions({ ioLayout: to })}
        />
      )}
      <FormatFields />
      {isQuantized && (
        <Field label="Dequantize to float">
          <input
            type="checkbox"
            checked={dequantize ?? false}
            onChange={({ currentTarget }) => setOptions({ dequantize: currentTarget.checked })}
          />
        </Field>
      )}
      <DynamicAxes inputs={model.inputs} />
      <Edits option="inputs" />
      <Edits option="outputs" />
      <Edits option="bypass" />
      <details>
        <summary>More options</summary>
        <Choice label="Variables" value={state} choices={states} onChange={(to) => setOptions({ state: to })} />
        <Renames model={model} />
        <p class="muted">To cut the model, click a tensor in the source graph.</p>
      </details>
    </section>
  );
}
