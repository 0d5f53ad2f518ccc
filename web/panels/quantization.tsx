// Quantization, and the error that it may cost.
import { fields } from "../state/fields.ts";
import * as notations from "../state/notations.ts";
import { ioTypes, isCalibrated, quantization, quantizing, setQuantization } from "../state/output.ts";
import { Choice, TypedField } from "./fields.tsx";
import { Samples } from "./files.tsx";

function IoType() {
  if (ioTypes.value.length === 0) return null;
  const choices = Object.entries(fields.ioType.choices).filter(([type]) => !type || ioTypes.value.includes(type));
  return (
    <Choice
      option="ioType"
      value={quantizing.value.ioType}
      choices={Object.fromEntries(choices)}
      onChange={(to) => setQuantization({ ioType: to })}
    />
  );
}

export function Quantization() {
  const { quantize, blockSize = 32, keepFloat, maxError } = quantization.value;
  return (
    <section aria-label="Quantization">
      <Choice option="quantize" value={quantize} onChange={(to) => setQuantization({ quantize: to })} />
      {quantize === "int4" && (
        <Choice
          option="blockSize"
          value={blockSize}
          onChange={(to) => setQuantization({ blockSize: Number(to) as typeof blockSize })}
        />
      )}
      <IoType />
      {quantize && (
        <TypedField
          option="keepFloat"
          notation={notations.names}
          hint="nodes, head*, norms"
          value={keepFloat}
          onChange={(names) => setQuantization({ keepFloat: names })}
        />
      )}
      <TypedField
        option="maxError"
        notation={notations.share}
        hint="default"
        value={maxError}
        onChange={(to) => setQuantization({ maxError: to })}
      />
      <small>
        Such as 0.05 or 5%. {isCalibrated.value ? "Layers stay float until it is met, and verifying" : "Verifying"}{" "}
        holds the result to it.
      </small>
      <Samples purpose={isCalibrated.value ? "Calibration needs samples." : "Samples make verifying more telling."} />
    </section>
  );
}
