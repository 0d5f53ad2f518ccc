import { arrange } from "./arrange.ts";
import type { Diagram } from "./diagram.ts";

self.onmessage = ({ data }: MessageEvent<Diagram>) => self.postMessage(arrange(data));
