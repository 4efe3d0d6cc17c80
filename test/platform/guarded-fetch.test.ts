import { expect, test } from "vitest";
import { guardedFetch, urlRefusal } from "../../src/platform/guarded-fetch.ts";
import { gate, serve } from "../support/model.ts";

const OPEN = { ALLOW_PRIVATE_URLS: "true" };
const LIMITS = { timeoutMs: 10_000, maxBytes: 1000 };
const redirect = (location, status = 307) => new Response(null, { status, headers: { location } });

// These are only parsed: nothing is fetched.
test.each([
  ...["localhost", "LOCALHOST.", "a.localhost", "printer.local", "db.internal", "intranet"],
  ...["127.0.0.1", "127.1", "2130706433", "0x7f.0.0.1", "0177.0.0.1", "①②⑦.0.0.1", "0", "user@127.0.0.1"],
  ...[
    "10.0.0.1",
    "172.31.255.255",
    "192.168.1.1",
    "169.254.0.1",
    "100.64.0.1",
    "224.0.0.1",
    "255.255.255.255",
  ],
  ...[
    "[::1]",
    "[::]",
    "[::ffff:127.0.0.1]",
    "[::127.0.0.1]",
    "[fd00::1]",
    "[fe80::1]",
    "[64:ff9b::a00:1]",
    "[2002:a00:1::]",
  ],
])("%s is private", (host) => {
  expect(urlRefusal(new URL(`http://${host}/`), false)).toContain("private");
  expect(urlRefusal(new URL(`http://${host}/`), true)).toBeNull();
});

test.each(["example.com", "172.32.0.1", "[2606:4700::1]", "localhost.example.com"])(
  "%s is public",
  (host) => {
    expect(urlRefusal(new URL(`https://${host}/`), false)).toBeNull();
  },
);

test("other schemes are refused even when private URLs are allowed", () => {
  expect(urlRefusal(new URL("file:///a.txt"), true)).toContain("http");
});

test("a private address is not called unless allowed", async () => {
  const site = serve();
  await expect(guardedFetch({}, site.url, LIMITS)).rejects.toThrow("private");
  expect(site.requests).toEqual([]);
});

test("each redirect is checked again, and there are only so many", async () => {
  const target = serve();
  const start = serve(() => redirect(target.url));
  const refuse = (url) => (url.href === target.url ? "Not that one." : null);
  await expect(guardedFetch(OPEN, start.url, { ...LIMITS, refuse })).rejects.toThrow("redirect was refused");
  expect(target.requests).toEqual([]);
  await expect(guardedFetch(OPEN, serve(({ url }) => redirect(url)).url, LIMITS)).rejects.toThrow(
    "more than 5",
  );
});

test("credentials follow a redirect only within the origin", async () => {
  const seen = [];
  const inProcess = globalThis.fetch;
  const elsewhere = "http://localhost:9/elsewhere";
  globalThis.fetch = async (url, init) => {
    seen.push([init.method, init.headers.get("x-key")]);
    return String(url) === elsewhere ? new Response("here") : inProcess(url, init);
  };
  try {
    const second = serve(() => redirect(elsewhere, 303));
    const request = { ...LIMITS, method: "POST", body: "x", headers: { "x-key": "k" } };
    expect(await (await guardedFetch(OPEN, serve(() => redirect(second.url)).url, request)).text()).toBe(
      "here",
    );
  } finally {
    globalThis.fetch = inProcess;
  }
  expect(seen).toEqual([
    ["POST", "k"],
    ["POST", "k"],
    ["GET", null],
  ]);
});

test("a HEAD stays a HEAD after a 303", async () => {
  const target = serve();
  await guardedFetch(OPEN, serve(() => redirect(target.url, 303)).url, { ...LIMITS, method: "HEAD" });
  expect(target.requests).toMatchObject([{ method: "HEAD" }]);
});

test("an answer is bounded in size and in time", async () => {
  const large = await guardedFetch(OPEN, serve(() => new Response("x".repeat(1001))).url, LIMITS);
  await expect(large.text()).rejects.toMatchObject({ kind: "too_large" });
  const slow = guardedFetch(OPEN, serve(() => gate().wait()).url, { ...LIMITS, timeoutMs: 50 });
  await expect(slow).rejects.toMatchObject({ kind: "timeout" });
});
