import assert from "node:assert/strict";
import { test } from "node:test";
import { splitBill } from "../src/split.js";

test("an even bill gives equal shares", () => {
  assert.deepEqual(splitBill(900, 3), [300, 300, 300]);
});

test("the shares add up to the bill", () => {
  assert.deepEqual(splitBill(1001, 3), [334, 334, 333]);
});

test("a bill cannot be split between nobody", () => {
  assert.throws(() => splitBill(100, 0), RangeError);
});
