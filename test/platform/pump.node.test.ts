import { afterEach, expect, test, vi } from "vitest";
import { Pump } from "../../src/platform/pump.ts";

afterEach(() => vi.useRealTimers());

test("work that is left in the millisecond of its alarm gets an alarm at another time", async () => {
  vi.useFakeTimers({ now: 1000 });
  const alarms = [];
  let left = 2;
  const duty = {
    dueAt: () => (left > 0 ? 0 : null),
    start() {
      left--;
      return [];
    },
  };
  const pump = new Pump({ setAlarm: (time) => alarms.push(time) }, [duty]);
  pump.wake();
  await pump.run();
  expect(alarms).toEqual([1000, 1001]);
  vi.setSystemTime(1001);
  await pump.run();
  expect([left, alarms]).toEqual([0, [1000, 1001]]);
});
