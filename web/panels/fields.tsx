// The controls of the option forms.
import type { ComponentChildren } from "preact";
import { Group } from "./common.tsx";

export function Field({ label, children }: { label: string; children: ComponentChildren }) {
  return (
    // biome-ignore lint/a11y/noLabelWithoutControl: the control is the child
    <label class="field">
      <span>{label}</span>
      {children}
    </label>
  );
}

export function Switch({ label, isOn, onChange }: { label: string; isOn?: boolean; onChange(isOn: boolean): void }) {
  return (
    <Field label={label}>
      <input
        type="checkbox"
        checked={isOn ?? false}
        onChange={({ currentTarget }) => onChange(currentTarget.checked)}
      />
    </Field>
  );
}

export type Choices = [value: string, text: string][];

interface ChoiceProps {
  label: string;
  value: unknown;
  choices: Choices;
  onChange(value: never): void;
}

export function Choice({ label, value, choices, onChange }: ChoiceProps) {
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
  label,
  hint,
  onChange,
}: {
  label: string;
  hint: string;
  onChange(numbers: number[]): void;
}) {
  const parse = (text: string) =>
    text
      .split(/[,\s]+/)
      .filter(Boolean)
      .map(Number);
  return (
    <Field label={label}>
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
