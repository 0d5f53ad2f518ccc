// The thread of a helper: see helper.ts.
import { parentPort, workerData } from "node:worker_threads";
import { Core } from "../shared/core.ts";
import type { Assignment, Request } from "./helper.ts";
import { Inputs } from "./inputs.ts";

const { module, job, converted }: Assignment = workerData;

Core.create(module).then((core) => {
  const inputs = new Inputs();
  inputs.begin(core, job, converted);
  parentPort?.postMessage(undefined);
  parentPort?.on("message", ({ step, args }: Request) => {
    parentPort?.postMessage(inputs.during(() => Reflect.apply(core[step], core, args)));
  });
});
