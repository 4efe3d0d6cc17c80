export const median = (values: number[]) => values.toSorted((a, b) => a - b)[values.length >> 1];
export const rounded = (value: number) => Number(value.toPrecision(3));
export const times = <T>(count: number, make: (index: number) => T) =>
  Array.from({ length: count }, (_, index) => make(index));

export async function inTurn<T>(count: number, measure: (index: number) => Promise<T>): Promise<T[]> {
  const results = [];
  for (let index = 0; index < count; index++) results.push(await measure(index));
  return results;
}

export async function timed(work: () => Promise<unknown>): Promise<number> {
  const startedAt = performance.now();
  await work();
  return performance.now() - startedAt;
}
