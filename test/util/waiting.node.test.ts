import { getEventListeners } from "node:events";
import { expect, test, vi } from "vitest";
import { Semaphore } from "../../src/util/semaphore.ts";
import { unlessAborted } from "../../src/util/waiting.ts";

test("a wait that has ended leaves no listener on its signal", async () => {
  const { signal } = new AbortController();
  const semaphore = new Semaphore(1);
  const waits = [1, 2].map((n) => semaphore.use(async () => n, signal));
  expect(await Promise.all([...waits, unlessAborted(signal, () => 3)])).toEqual([1, 2, 3]);
  expect(getEventListeners(signal, "abort")).toEqual([]);
});

test("an abort ends a wait with its reason, and starts nothing more", async () => {
  const [controller, semaphore, start] = [new AbortController(), new Semaphore(1), vi.fn()];
  const held = Promise.withResolvers();
  const first = semaphore.use(() => held.promise);
  const waits = [
    semaphore.use(start, controller.signal),
    unlessAborted(controller.signal, () => held.promise),
  ];
  controller.abort("stop");
  const outcomes = await Promise.allSettled([...waits, unlessAborted(controller.signal, start)]);
  expect(outcomes.map(({ reason }) => reason)).toEqual(["stop", "stop", "stop"]);
  held.resolve();
  await first;
  expect(await semaphore.use(async () => "free")).toBe("free");
  expect(start).not.toHaveBeenCalled();
});
