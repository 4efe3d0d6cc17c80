// Inside a simulation, time, chance and the network are the world's. Outside one, they stay real.
import { createHash, timingSafeEqual } from "node:crypto";
import { type Context, running } from "./clock.ts";

function divert(owner, name: string, simulated: (context: Context, ...parameters) => unknown): void {
  const real = owner[name];
  owner[name] = (...parameters) => {
    const context = running.getStore();
    return context ? simulated(context, ...parameters) : real.apply(owner, parameters);
  };
}

class Timer {
  #cancel: (() => void) | null;

  constructor(context: Context, callback: () => void, ms: number) {
    const appointment = context.world.clock.after(ms, context, () => {
      this.clear();
      callback();
    });
    context.actor.awaiting++;
    this.#cancel = () => {
      appointment.run = null;
      context.actor.awaiting--;
    };
  }

  clear(): void {
    this.#cancel?.();
    this.#cancel = null;
  }

  unref(): this {
    return this;
  }
}

const realClearTimeout = clearTimeout;
globalThis.clearTimeout = (timer) => (timer instanceof Timer ? timer.clear() : realClearTimeout(timer));
divert(globalThis, "setTimeout", (context, callback, ms = 0, ...rest) => {
  return new Timer(context, () => callback(...rest), ms);
});
divert(AbortSignal, "timeout", (context, ms) => {
  const controller = new AbortController();
  context.world.clock.after(ms, context, () =>
    controller.abort(new DOMException("Timed out", "TimeoutError")),
  );
  return controller.signal;
});
globalThis.scheduler = { wait: (ms) => new Promise((resolve) => setTimeout(resolve, ms)) };

divert(Date, "now", ({ world }) => world.clock.now);
globalThis.Date = new Proxy(Date, {
  construct: (RealDate, parameters, target) =>
    Reflect.construct(RealDate, parameters.length > 0 ? parameters : [RealDate.now()], target),
});

divert(Math, "random", ({ world }) => world.entropy.next());
divert(crypto, "getRandomValues", ({ world }, array) => {
  const bytes = new Uint8Array(array.buffer, array.byteOffset, array.byteLength);
  for (const index of bytes.keys()) bytes[index] = world.entropy.between(0, 255);
  return array;
});

// Web Crypto works on other threads, so its results are handed over in the order that they were asked for.
for (const name of ["importKey", "deriveKey", "deriveBits", "encrypt", "decrypt", "sign", "verify"]) {
  const real = crypto.subtle[name].bind(crypto.subtle);
  divert(crypto.subtle, name, (context, ...parameters) => {
    const result = real(...parameters);
    const settled = Promise.allSettled([result]);
    return new Promise((resolve) => {
      context.world.clock.after(0, context, () => settled.then(() => resolve(result)));
    });
  });
}
// Every request is hashed, so that is done on this thread, which is much quicker.
divert(crypto.subtle, "digest", (context, algorithm, data) => {
  const bytes = ArrayBuffer.isView(data) ? data : new Uint8Array(data);
  const hash = Uint8Array.from(createHash(algorithm).update(bytes).digest());
  return new Promise((resolve) => context.world.clock.after(0, context, () => resolve(hash.buffer)));
});
crypto.subtle.timingSafeEqual = (a, b) => timingSafeEqual(new Uint8Array(a), new Uint8Array(b));

divert(globalThis, "fetch", ({ world }, input, init) => world.network.fetch(input, init));
for (const level of ["log", "error"])
  divert(console, level, ({ world }, line) => world.log(level, String(line)));
