// Quantization, and the error that it may cost.
import { isQuantized } from "../state/model.ts";
import * as notations from "../state/notations.ts";
import { isCalibrated, quantization, setQuantization } from "../state/output.ts";
import { Choice, TypedField } from "./fields.tsx";
import { Samples } from "./files.tsx";

export function Quantization() {
  const { quantize, blockSize = 32, ioType, keepFloat, maxError } = quantization.value;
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
      {(isCalibrated.value || isQuantized.value) && (
        <Choice option="ioType" value={ioType} onChange={(to) => setQuantization({ ioType: to })} />
      )}
      {quantize && (
        <>
          <TypedField
            option="maxError"
            notation={notations.share}
            hint="not set"
            value={maxError}
            onChange={(to) => setQuantization({ maxError: to })}
          />
          <small>
            Such as 0.05 or 5%. {isCalibrated.value ? "Layers stay float until it is met, and verifying" : "Verifying"}{" "}
            holds the result to it.
          </small>
          <TypedField
            option="keepFloat"
            notation={notations.names}
            hint="nodes, head*, norms"
            value={keepFloat}
            onChange={(names) => setQuantization({ keepFloat: names })}
          />
        </>
      )}
      <Samples purpose={isCalibrated.value ? "Calibration needs samples." : "Samples make verifying more telling."} />
    </section>
  );
}
