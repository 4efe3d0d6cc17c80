import { expect, test } from "vitest";
import { anyone, newTenant } from "../support/api.ts";

test("smoke", async () => {
  const t = await newTenant();
  await t.put("/secrets/A", { value: "x" });
  expect(await t.list("/secrets")).toHaveLength(1);
  expect((await t.raw("PUT", "/teams/a", "members:\n  - name: a\n    instrucions: x")).text).toContain(
    "instructions",
  );
  await t.put("/teams/a?dry_run=true", "");
  await anyone.get("/openapi.json");
});
