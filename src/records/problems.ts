import type * as z from "zod";

/** A path as people write it, such as `members[0].name`. */
export function formatPath(path: readonly PropertyKey[]): string {
  const parts = path.map((key) => (typeof key === "number" ? `[${key}]` : `.${String(key)}`));
  return parts.join("").replace(/^\./, "");
}

/** Each fault as one sentence that names its field. */
export function explainIssues(error: z.ZodError): string[] {
  return error.issues.slice(0, 10).map((issue) => {
    const sentence = issue.message.endsWith(".") ? issue.message : `${issue.message}.`;
    return issue.path.length === 0 ? sentence : `${formatPath(issue.path)}: ${sentence}`;
  });
}
