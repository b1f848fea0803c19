export { otlp } from "./otlp.ts";
