// The choice of format, with each one's verdict on the model.
import { type Inspection, type Problem, type TargetFormat, targetFormats } from "tensorferry";
import {
  format,
  optionsFor,
  profiles,
  profileVerdicts,
  setFormatOptions,
  titleOf,
  verdict,
  verdicts,
} from "../state/model.ts";
import { isCArray } from "../state/output.ts";
import { revealNamed } from "../state/selection.ts";
import { ErrorNotice, Group } from "./common.tsx";
import { Choice, type Choices, Switch } from "./fields.tsx";

function Verdict({ to }: { to: TargetFormat }) {
  const { busy, value, error } = verdicts.get(to)?.value ?? {};
  if (busy || !(value || error)) return <small>Checking…</small>;
  return value?.convertible ? <small class="good">✓ Converts</small> : <small class="bad">✕ Does not convert</small>;
}

function markOf(found: Inspection | undefined): string {
  if (!found) return "…";
  if (!found.convertible) return "✕";
  return found.warnings.length > 0 ? "△" : "✓";
}

function Device() {
  const { busy, value: found } = profileVerdicts.value;
  const { target } = optionsFor(format.value);
  const choices: Choices = Object.entries(profiles.value).map(([name, device]) => [
    name,
    `${markOf(busy ? undefined : found?.get(name))} ${name}: ${device}`,
  ]);
  const setCArray = (isOn: boolean) => {
    isCArray.value = isOn;
  };
  return (
    <>
      <Choice
        label="Device"
        value={target}
        choices={[["", "Any"], ...choices]}
        onChange={(to) => setFormatOptions({ target: to })}
      />
      {target === "micro" && <Switch label="As a C array" isOn={isCArray.value} onChange={setCArray} />}
    </>
  );
}

function ProblemItem({ op, reason, nodes }: Problem) {
  return (
    <div class="notice bad">
      {op && <strong>{op}: </strong>}
      {reason}
      <Group items={nodes}>
        {(name) => (
          <button type="button" class="link" onClick={() => revealNamed(name)}>
            {name}
          </button>
        )}
      </Group>
    </div>
  );
}

export function Targets() {
  const { value, error } = verdict.value ?? {};
  const choose = (to: TargetFormat) => {
    format.value = to;
  };
  return (
    <section>
      <fieldset class="targets">
        <legend>Convert to</legend>
        {targetFormats.map((to) => (
          <label key={to}>
            <input type="radio" name="format" value={to} checked={format.value === to} onChange={() => choose(to)} />
            <span>
              {titleOf(to)}
              <Verdict to={to} />
            </span>
          </label>
        ))}
      </fieldset>
      <Device />
      {error && <ErrorNotice error={error} />}
      <Group title="Why not" items={value?.problems ?? []}>
        {(problem) => <ProblemItem {...problem} />}
      </Group>
      <Group items={value?.warnings ?? []}>{(warning) => <div class="notice">{warning}</div>}</Group>
    </section>
  );
}
