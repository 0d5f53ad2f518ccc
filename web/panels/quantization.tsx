// Quantization, and the samples that it and verification use.
import { formatCount } from "../../wasm/shared/format.ts";
import type { Files } from "../files/intake.ts";
import { fields } from "../state/fields.ts";
import { isQuantized, samples } from "../state/model.ts";
import { isCalibrated, quantization, setQuantization } from "../state/output.ts";
import { FilePicker } from "./common.tsx";
import { Choice, NumbersField, Picked } from "./fields.tsx";

function Samples() {
  const names = [...(samples.value?.keys() ?? [])];
  const purpose = isCalibrated.value ? "Calibration needs samples." : "Samples make verification more telling.";
  const pick = (files: Files) => {
    samples.value = files;
  };
  return (
    <div class="field" data-option="calibration data">
      <span class="muted">
        {names.length > 0
          ? `${formatCount(names.length, "file")} of samples`
          : `${purpose} Drop images, .npy or .npz files, or a zip.`}
      </span>
      <FilePicker label={fields.calibration.label} onPick={pick} />
    </div>
  );
}

export function Quantization() {
  const { quantize, ioType, keepFloat } = quantization.value;
  return (
    <section aria-label="Quantization">
      <Choice option="quantize" value={quantize} onChange={(to) => setQuantization({ quantize: to })} />
      <div class="group" hidden={!isCalibrated.value && !isQuantized.value}>
        <Choice option="ioType" value={ioType} onChange={(to) => setQuantization({ ioType: to })} />
      </div>
      <div class="group" hidden={!isCalibrated.value}>
        <NumbersField
          option="maxError"
          hint="no limit, or such as 0.05"
          onChange={([maxError]) => setQuantization({ maxError })}
        />
      </div>
      {quantize && (
        <Picked title="Stays float" names={keepFloat} onChange={(names) => setQuantization({ keepFloat: names })} />
      )}
      <Samples />
    </section>
  );
}
