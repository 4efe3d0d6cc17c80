import { afterEach, expect, test, vi } from "vitest";
import { Pump } from "../../src/platform/pump.ts";

afterEach(() => vi.useRealTimers());

test("work that is left in the millisecond of its alarm gets an alarm at another time", async () => {
  vi.useFakeTimers({ now: 1000 });
  const alarms = [];
  let left = 2;
  const task = {
    dueAt: () => (left > 0 ? 0 : null),
    start() {
      left--;
      return [];
    },
  };
  const pump = new Pump({ setAlarm: (time) => alarms.push(time) }, [task]);
  pump.wake();
  await pump.run();
  expect(alarms).toEqual([1000, 1001]);
  vi.setSystemTime(1001);
  await pump.run();
  expect([left, alarms]).toEqual([0, [1000, 1001]]);
});

test("an alarm that is due is not set again, until it is a minute overdue", () => {
  vi.useFakeTimers({ now: 1000 });
  const alarms = [];
  const pump = new Pump({ setAlarm: (time) => alarms.push(time) }, [{ dueAt: () => 0 }]);
  for (const now of [1000, 30_000, 61_000]) {
    vi.setSystemTime(now);
    pump.wake();
  }
  expect(alarms).toEqual([1000, 61_000]);
});
