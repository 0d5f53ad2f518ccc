// What the pixels of an image input mean, and what the classes are called.
import type { Files } from "../files/intake.ts";
import { fields } from "../state/fields.ts";
import { formatTakes, original, samples } from "../state/model.ts";
import { labels, pixelScale, setPixelScale } from "../state/output.ts";
import { FilePicker } from "./common.tsx";
import { NumbersField, Switch } from "./fields.tsx";

function Labels() {
  const pick = (files: Files) => {
    const [first] = [...files].map(([name, content]) => new File([content], name));
    labels.value = first;
  };
  return (
    <div class="field" data-option="labels">
      <span class="muted">{labels.value?.name ?? "Class names for MediaPipe and ML Kit, one on each line."}</span>
      <FilePicker label={fields.labels.label} onPick={pick} />
    </div>
  );
}

export function Images() {
  const takesImages = original.value.value?.inputs.some(({ shape }) => (shape?.length ?? 4) >= 3);
  const hasPictures = [...(samples.value?.keys() ?? [])].some((name) => !/\.np[yz]$/i.test(name));
  return (
    <details open={hasPictures}>
      <summary>Pixels and labels</summary>
      <div class="group" hidden={!takesImages}>
        <h3>A pixel (0 to 255) becomes (pixel − mean) / std</h3>
        <NumbersField option="mean" hint="0, or one a channel" onChange={(mean) => setPixelScale({ mean })} />
        <NumbersField option="std" hint="255, or one a channel" onChange={(std) => setPixelScale({ std })} />
        <Switch
          option="normalize"
          isOn={pixelScale.value.normalize}
          onChange={(normalize) => setPixelScale({ normalize })}
        />
      </div>
      {formatTakes("labels") && <Labels />}
    </details>
  );
}
