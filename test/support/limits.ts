import { onTestFinished } from "vitest";

/** Changes some of a table of limits until the test ends, so that it can reach one with little data. */
export function withLimits(limits, values) {
  const usual = { ...limits };
  Object.assign(limits, values);
  onTestFinished(() => void Object.assign(limits, usual));
}
