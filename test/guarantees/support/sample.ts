/**
 * Every `stride`th of a trial's crash points, and the first of each kind, as `[point, label]`.
 * A stride that is a prime does not fall into step with the order in which the kinds come.
 */
export function sampleOf(points: string[], stride: number): [number, string][] {
  return [...points.entries()].filter(
    ([point, label]) => point % stride === 0 || points.indexOf(label) === point,
  );
}
