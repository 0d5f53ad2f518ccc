// What the pixels of an image input mean, and what the classes are called.
import { computed } from "@preact/signals";
import { isCache } from "../../wasm/shared/format.ts";
import type { Files } from "../files/intake.ts";
import { chooseLabels, labels, samples } from "../state/files.ts";
import { ends, formatTakes } from "../state/model.ts";
import * as notations from "../state/notations.ts";
import { packsLabels } from "../state/output.ts";
import { normalization, normalizations, pixelScale, rescaled, setPixelScale } from "../state/pixels.ts";
import { FilePicker } from "./common.tsx";
import { Field, Switch, TypedField } from "./fields.tsx";

/** A model's only input may take an image's pixels as one row. */
const takesImages = computed(() => {
  const inputs = ends.value?.inputs ?? [];
  return inputs.length === 1 || inputs.some((input) => (input.shape?.length ?? 4) >= 3 && !isCache(input));
});

export function Normalization() {
  return (
    <Field label="Pixels become">
      <select
        value={normalization.value ?? ""}
        onChange={({ currentTarget }) => setPixelScale(normalizations[currentTarget.value] ?? {})}
      >
        {Object.keys(normalizations).map((name) => (
          <option key={name}>{name}</option>
        ))}
        {!normalization.value && <option value="">Other</option>}
      </select>
    </Field>
  );
}

function Pixels() {
  const { mean, std, normalize } = pixelScale.value;
  const mended = rescaled.value;
  const isGiven = mean !== undefined || std !== undefined;
  return (
    <div class="group">
      <Normalization />
      <h3>A pixel (0 to 255) becomes (pixel − mean) / std</h3>
      <TypedField
        option="mean"
        notation={notations.numbers}
        hint={isGiven ? "0" : "not given"}
        value={mean}
        onChange={(to) => setPixelScale({ mean: to })}
      />
      <TypedField
        option="std"
        notation={notations.numbers}
        hint={isGiven ? "1" : "not given"}
        value={std}
        onChange={(to) => setPixelScale({ std: to })}
      />
      {mended && (
        <p class="notice bad">
          These numbers are for pixels from 0 to 1.{" "}
          <button type="button" class="link mention" onClick={() => setPixelScale(mended)}>
            Multiply them by 255
          </button>
        </p>
      )}
      <Switch option="normalize" isOn={normalize} onChange={(isOn) => setPixelScale({ normalize: isOn })} />
    </div>
  );
}

export function LabelPicker() {
  const pick = (files: Files) => {
    const [first] = files.values();
    if (first) chooseLabels(first);
  };
  return <FilePicker label="Choose labels" onPick={pick} />;
}

function Labels() {
  const pack = (isOn: boolean) => {
    packsLabels.value = isOn;
  };
  return (
    <>
      <div class="field">
        <span class="muted">{labels.value?.name ?? "Class names, one on each line."}</span>
        <LabelPicker />
      </div>
      {labels.value && formatTakes("labels") && <Switch option="labels" isOn={packsLabels.value} onChange={pack} />}
    </>
  );
}

export function Images() {
  const hasPictures = [...(samples.value?.keys() ?? [])].some((name) => !/\.np[yz]$/i.test(name));
  return (
    <details open={hasPictures}>
      <summary>Pixels and labels</summary>
      {takesImages.value && <Pixels />}
      <Labels />
    </details>
  );
}
