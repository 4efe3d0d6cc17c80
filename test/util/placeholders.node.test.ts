import { expect, test } from "vitest";
import { AS_WRITTEN, clipped, fillObject, pathsIn } from "../../src/util/placeholders.ts";

const values = { n: 17, text: '"{{n}}" $& \n', list: [1], "a-b|c": "odd", kept: AS_WRITTEN };
const lookup = (path) => values[path];
const filters = { twice: (value, path) => [path, value, value] };

test.for([
  ["{{ n }}", 17],
  ["{{none}}", ""],
  ["{{a-b|c}}", "odd"],
  ["#{{n}} {{text}} {{list}}{{none}}", '#17 "{{n}}" $& \n [1]'],
  ["{{ kept }}", "{{ kept }}"],
  ["{{n}} {{ kept }} {{two words}} {{}}", "17 {{ kept }} {{two words}} {{}}"],
  ["{{ n | twice }}", ["n", 17, 17]],
  ["{{n|twice}}", ["n", 17, 17]],
  ["{{kept | twice}}", "{{kept | twice}}"],
  ["#{{n | twice}}", "#{{n | twice}}"],
  ["{{n | constructor}}", "{{n | constructor}}"],
])("%j is filled as %j, at any depth, but never as a key", ([text, filled]) => {
  expect(fillObject({ [text]: text, in: [{ deep: text }], flag: true }, lookup, filters)).toEqual({
    [text]: filled,
    in: [{ deep: filled }],
    flag: true,
  });
});

test("the paths of a value are found at any depth, and long values can be clipped", () => {
  const template = { "{{key}}": "{{n}}", in: ["{{ text }} and {{list}}", 1] };
  expect(pathsIn(template)).toEqual(["n", "text", "list"]);
  expect(fillObject(template, clipped(lookup, 4))).toEqual({ "{{key}}": 17, in: ['"{{… and [1]', 1] });
});
