import { globSync, readFileSync } from "node:fs";
import { dirname, join, relative, sep } from "node:path";
import { expect, test } from "vitest";

/** A folder of the Worker may import only from itself and those after it. */
const WORKER = [
  "index.ts",
  "api",
  "team",
  "teammate",
  "workspace",
  "channels",
  "tools",
  "mcp",
  "loop",
  "model",
  "store",
  "platform",
  "records",
];
/** These run elsewhere, and reach the Worker only by HTTP. */
const OUTSIDE = { cli: ["client", "records"], dashboard: ["client", "records"], client: ["records"] };

const sources = globSync("src/**/*.{ts,tsx}");
const layerOf = (path) => relative("src", path).split(sep)[0];
const importsOf = (path) =>
  [...readFileSync(path, "utf8").matchAll(/(?:from |import\()"([^"]+)"/g)].map((match) => match[1]);

test("imports point down the layers", () => {
  const upward = sources.flatMap((path) => {
    const layer = layerOf(path);
    const allowed = [layer, ...(OUTSIDE[layer] ?? WORKER.slice(WORKER.indexOf(layer)))];
    const targets = importsOf(path)
      .filter((name) => name.startsWith("."))
      .map((name) => join(dirname(path), name));
    return targets
      .filter((target) => target.startsWith("src") && !allowed.includes(layerOf(target)))
      .map((target) => `${path} -> ${target}`);
  });
  expect(upward).toEqual([]);
  expect(new Set(sources.map(layerOf))).toEqual(new Set([...WORKER, ...Object.keys(OUTSIDE)]));
});

test("the loop and the records know nothing of Cloudflare", () => {
  const pure = sources.filter((path) => ["loop", "records"].includes(layerOf(path)));
  const impure = pure.filter((path) =>
    importsOf(path).some((name) => /^cloudflare:|\/(platform|store)\//.test(name)),
  );
  expect(impure).toEqual([]);
});
