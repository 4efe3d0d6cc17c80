import * as z from "zod";
import { INPUT_LIMITS } from "../util/limits.ts";
import { byteLength, byteSize, isBlank } from "../util/text.ts";
import { EVERYONE, HUMAN, SYSTEM } from "./names.ts";

const ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz";

/** A random id such as `job_3f9x…`: 100 bits, short enough for a model to copy. */
export function newId(prefix: string): string {
  const bytes = crypto.getRandomValues(new Uint8Array(20));
  return `${prefix}_${Array.from(bytes, (byte) => ALPHABET[byte % 32]).join("")}`;
}

/** The name of a tenant, team, member, schedule and the like. */
export const Name = z
  .string()
  .trim()
  .toLowerCase()
  .regex(
    /^[a-z0-9][a-z0-9_-]{0,63}$/,
    "Use 1 to 64 letters, digits, _ or -, starting with a letter or digit.",
  );

export const MemberName = Name.refine(
  (name) => ![EVERYONE, HUMAN, SYSTEM].includes(name),
  "The names all, human and system are reserved. Choose another.",
);

/** A refinement for a list of named things. */
export function uniqueNames(items: { name: string }[], context: z.RefinementCtx): void {
  const seen = new Set<string>();
  for (const [index, { name }] of items.entries()) {
    const message = `The name "${name}" is used twice. Rename or remove one.`;
    if (seen.has(name)) context.addIssue({ code: "custom", path: [index, "name"], message });
    seen.add(name);
  }
}

export const ThreadKey = z.string().min(1).max(INPUT_LIMITS.threadKeyCharacters);

/** Text of at most one message's size. Over HTTP, the `too_large` mark makes its refusal a 413. */
export const BoundedText = z.string().refine((text) => byteLength(text) <= INPUT_LIMITS.messageBytes, {
  error: `One message holds at most ${byteSize(INPUT_LIMITS.messageBytes)}. Put longer content in a file, and name the file.`,
  params: { code: "too_large" },
});

export const MessageText = BoundedText.refine((text) => !isBlank(text), "Must not be blank.");

/** Who a team is. Objects are named by `team_id`, so a team made again under the same name starts empty. */
export interface TeamIdentity {
  tenant: string;
  team: string;
  team_id: string;
}
