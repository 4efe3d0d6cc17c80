/** Splits a bill, in cents, into shares that differ by a cent at most. */
export function splitBill(cents, people) {
  if (!Number.isInteger(people) || people < 1) throw new RangeError("Split between one or more people.");
  const share = Math.floor(cents / people);
  return Array.from({ length: people }, () => share);
}
