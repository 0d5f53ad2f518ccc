// The controls of the option forms.
import type { ComponentChildren } from "preact";
import { type Choices, fieldOf, fields, type Option } from "../state/fields.ts";
import { Group } from "./common.tsx";

/** A field has a label of its own, or that of an option. Messages that name the option lead to it. */
type Labelled = { label: string; option?: never } | { option: Option; label?: never };

export function Field({ label, option, children }: Labelled & { children: ComponentChildren }) {
  return (
    // biome-ignore lint/a11y/noLabelWithoutControl: the control is the child
    <label class="field" data-option={option}>
      <span>{option ? fields[option].label : label}</span>
      {children}
    </label>
  );
}

export function Switch({ isOn, onChange, ...labelled }: Labelled & { isOn?: boolean; onChange(isOn: boolean): void }) {
  return (
    <Field {...labelled}>
      <input
        type="checkbox"
        checked={isOn ?? false}
        onChange={({ currentTarget }) => onChange(currentTarget.checked)}
      />
    </Field>
  );
}

interface ChoiceProps {
  option: Option;
  value: unknown;
  /** For an option whose values depend on the model or the format. */
  choices?: Choices;
  onChange(value: never): void;
}

export function Choice({ option, value, choices = fieldOf(option)?.choices, onChange }: ChoiceProps) {
  return (
    <Field option={option}>
      <select value={String(value ?? "")} onChange={({ currentTarget }) => onChange(currentTarget.value as never)}>
        {Object.entries(choices ?? {}).map(([choice, text]) => (
          <option key={choice} value={choice}>
            {text}
          </option>
        ))}
      </select>
    </Field>
  );
}

export function NumberInput(props: {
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

/** Numbers with commas between them. It keeps its own text, so that a half-typed number stays as typed. */
export function NumbersField({
  option,
  hint,
  onChange,
}: {
  option: Option;
  hint: string;
  onChange(numbers: number[]): void;
}) {
  const parse = (text: string) =>
    text
      .split(/[,\s]+/)
      .filter(Boolean)
      .map(Number);
  return (
    <Field option={option}>
      <input type="text" placeholder={hint} onInput={({ currentTarget }) => onChange(parse(currentTarget.value))} />
    </Field>
  );
}

/** Names that were picked in the graph, each of which can be taken back. */
export function Picked({
  title,
  names = [],
  onChange,
}: {
  title: string;
  names?: readonly string[];
  onChange(names: string[]): void;
}) {
  return (
    <Group title={title} items={names}>
      {(name) => (
        <span class="pair">
          <span class="name">{name}</span>
          <button
            type="button"
            class="link"
            aria-label={`Undo: ${title} ${name}`}
            onClick={() => onChange(names.filter((other) => other !== name))}
          >
            Undo
          </button>
        </span>
      )}
    </Group>
  );
}
