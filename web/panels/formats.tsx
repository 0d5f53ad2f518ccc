// The choice of format, with each one's verdict on the model.
import type { Problem, TargetFormat } from "tensorferry";
import { fields } from "../state/fields.ts";
import { format, optionsFor, setFormatOptions, writtenFormats } from "../state/model.ts";
import { revealNamed } from "../state/selection.ts";
import { checksOnlyChosen, profiles, profileVerdicts, type Verdict, verdict, verdicts } from "../state/verdicts.ts";
import { Group } from "./common.tsx";
import { Choice } from "./fields.tsx";
import { Message } from "./message.tsx";

function VerdictOn({ to }: { to: TargetFormat }) {
  const { busy, value, error } = verdicts.get(to)?.value ?? {};
  if (checksOnlyChosen.value && to !== format.value) return <small>Choose it to check</small>;
  if (busy || !(value || error)) return <small>Checking…</small>;
  return value?.convertible ? <small class="good">✓ Converts</small> : <small class="bad">✕ Does not convert</small>;
}

function markOf(found: Verdict | null | undefined): string {
  if (found === undefined) return checksOnlyChosen.value ? "" : "…";
  if (!found?.convertible) return "✕";
  return found.warnings.length > 0 ? "△" : "✓";
}

function Device() {
  const { busy, value: found } = profileVerdicts.value;
  const profile = optionsFor(format.value).target;
  const choices = Object.entries(profiles.value).map(([name, device]) => [
    name,
    `${markOf(busy ? undefined : found?.get(name))} ${name}: ${device}`,
  ]);
  return (
    <Choice
      option="target"
      value={profile}
      choices={{ "": "Any", ...Object.fromEntries(choices) }}
      onChange={(to) => setFormatOptions({ target: to })}
    />
  );
}

function ProblemItem({ op, reason, nodes }: Problem) {
  return (
    <div class="notice bad">
      {op && <strong>{op}: </strong>}
      <Message text={reason} />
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

export function Formats() {
  const { value } = verdict.value ?? {};
  const choose = (to: TargetFormat) => {
    format.value = to;
  };
  return (
    <section>
      <fieldset class="formats" data-option="to">
        <legend>{fields.to.label}</legend>
        {writtenFormats.value.map(({ name: to, title }) => (
          <label key={to}>
            <input type="radio" name="format" value={to} checked={format.value === to} onChange={() => choose(to)} />
            <span>
              {title}
              <VerdictOn to={to} />
            </span>
          </label>
        ))}
      </fieldset>
      {Object.keys(profiles.value).length > 0 && <Device />}
      <Group title="Why not" items={value?.problems ?? []}>
        {(problem) => <ProblemItem {...problem} />}
      </Group>
      <Group items={value?.warnings ?? []}>
        {(warning) => (
          <div class="notice">
            <Message text={warning} />
          </div>
        )}
      </Group>
    </section>
  );
}
