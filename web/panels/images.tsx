// What the pixels of an image input mean, and what the classes are called.
import { format, original, samples } from "../state/model.ts";
import { labels, pixelScale, setPixelScale } from "../state/output.ts";
import { FilePicker } from "./common.tsx";
import { NumbersField, Switch } from "./fields.tsx";

function Labels() {
  const pick = async (arriving: Promise<Map<string, Blob>>) => {
    const [first] = await arriving;
    labels.value = first && new File([first[1]], first[0]);
  };
  return (
    <div class="field">
      <span class="muted">{labels.value?.name ?? "Class names for MediaPipe and ML Kit, one on each line."}</span>
      <FilePicker label="Choose labels" onPick={pick} />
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
        <NumbersField label="Mean" hint="0, or one a channel" onChange={(mean) => setPixelScale({ mean })} />
        <NumbersField label="Std" hint="255, or one a channel" onChange={(std) => setPixelScale({ std })} />
        <Switch
          label="The model does this itself"
          isOn={pixelScale.value.normalize}
          onChange={(normalize) => setPixelScale({ normalize })}
        />
      </div>
      {format.value === "tflite" && <Labels />}
    </details>
  );
}
