// Quantization, and the samples that it and verification use.
import { formatCount } from "../../wasm/shared/format.ts";
import { openFiles, samples } from "../state/model.ts";
import { isCalibrated, quantization, setQuantization } from "../state/output.ts";
import { FilePicker } from "./common.tsx";
import { Choice, type Choices, NumbersField, Picked } from "./fields.tsx";

const modes: Choices = [
  ["", "No"],
  ["fp16", "Weights to float16"],
  ["weights", "Weights to int8"],
  ["int4", "Weights to int4, in blocks"],
  ["int8", "Everything to int8"],
  ["int16", "Activations to int16"],
];
const endTypes: Choices = [
  ["", "Default"],
  ["float32", "float32"],
  ["int8", "int8"],
  ["uint8", "uint8"],
];

function Samples() {
  const names = [...(samples.value?.keys() ?? [])];
  const purpose = isCalibrated.value ? "Calibration needs samples." : "Samples make verification more telling.";
  return (
    <div class="field">
      <span class="muted">
        {names.length > 0
          ? `${formatCount(names.length, "file")} of samples`
          : `${purpose} Drop images, .npy or .npz files.`}
      </span>
      <FilePicker label="Choose samples" onPick={openFiles} />
    </div>
  );
}

export function Quantization() {
  const { quantize, ioType, keepFloat } = quantization.value;
  return (
    <section aria-label="Quantization">
      <Choice label="Quantize" value={quantize} choices={modes} onChange={(to) => setQuantization({ quantize: to })} />
      <div class="group" hidden={!isCalibrated.value}>
        <Choice
          label="Inputs and outputs"
          value={ioType}
          choices={endTypes}
          onChange={(to) => setQuantization({ ioType: to })}
        />
        <NumbersField
          label="Largest error"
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
