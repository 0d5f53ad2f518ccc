// The choice of format, with each one's verdict on the model.
import { type Problem, type TargetFormat, targetFormats } from "tensorferry";
import { format, titleOf, verdict, verdicts } from "../state/model.ts";
import { revealNamed } from "../state/selection.ts";
import { ErrorNotice, Group } from "./common.tsx";

function Verdict({ to }: { to: TargetFormat }) {
  const { busy, value, error } = verdicts.get(to)?.value ?? {};
  if (busy || !(value || error)) return <small>Checking…</small>;
  return value?.convertible ? <small class="good">✓ Converts</small> : <small class="bad">✕ Does not convert</small>;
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
      {error && <ErrorNotice error={error} />}
      <Group title="Why not" items={value?.problems ?? []}>
        {(problem) => <ProblemItem {...problem} />}
      </Group>
    </section>
  );
}
