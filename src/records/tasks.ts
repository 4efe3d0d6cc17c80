import * as z from "zod";
import { TEAM_LIMITS } from "../util/limits.ts";
import { BoundedText, Name } from "./ids.ts";
import { Role } from "./members.ts";

export const Ground = z.enum([
  "unsafe",
  "out_of_role",
  "missing_information",
  "conflicting_instructions",
  "upstream_error",
]);
export type Ground = z.infer<typeof Ground>;

export const TaskStatus = z.enum(["pending", "in_progress", "completed", "cancelled"]);
export type TaskStatus = z.infer<typeof TaskStatus>;

export const Label = z.string().trim().toLowerCase().min(1).max(100);
const Dependencies = z.array(z.string().min(1).max(200)).max(TEAM_LIMITS.dependenciesPerTask);

export const NewTask = z.strictObject({
  title: z.string().trim().min(1).max(500),
  key: z.string().trim().min(1).max(200).optional().describe("An alias within this job, usable as an id."),
  description: BoundedText.optional().describe("All that the taker needs, and what counts as done."),
  dependencies: Dependencies.optional().describe("Ids or keys of tasks that must complete first."),
  owner: Name.optional().describe("Give it to this member."),
  role: Role.optional().describe("Give it to any member with this role."),
  labels: z.array(Label).max(20).optional().describe("Offer it to members that may claim one of these."),
  check: z
    .string()
    .min(1)
    .max(10_000)
    .optional()
    .describe("A shell command that must exit 0 to complete it."),
});
export type NewTask = z.infer<typeof NewTask>;

export const TaskChange = z.strictObject({
  status: TaskStatus.optional(),
  result: BoundedText.optional().describe("What came of it. Dependants are given this."),
  owner: Name.nullable().optional(),
  dependencies: Dependencies.optional().describe("Replaces the list."),
});
export type TaskChange = z.infer<typeof TaskChange>;

/** A person may change more of a task than a member can. */
export const TaskEdit = TaskChange.extend({
  title: NewTask.shape.title.optional(),
  description: NewTask.shape.description,
  role: NewTask.shape.role.nullable(),
  labels: NewTask.shape.labels,
  check: NewTask.shape.check.nullable(),
});
export type TaskEdit = z.infer<typeof TaskEdit>;

/** A goal on a thread's board. */
export const TaskRecord = z
  .object({
    id: z.string(),
    key: z.string().nullable(),
    title: z.string(),
    description: z.string(),
    status: TaskStatus,
    dependencies: z.array(z.string()),
    blocked_by: z.array(z.string()),
    owner: z.string().nullable(),
    role: z.string().nullable(),
    labels: z.array(z.string()),
    check: z.string().nullable(),
    result: z.string().nullable(),
    declines: z.array(z.object({ member: z.string(), ground: Ground, reason: z.string() })),
    thread: z.string(),
    job_id: z.string(),
    created_by: z.string(),
    created_at: z.string(),
    updated_at: z.string(),
  })
  .meta({ id: "Task" });
export type TaskRecord = z.infer<typeof TaskRecord>;

/** Which tasks code may hand to a member. */
export interface ClaimPolicy {
  name: string;
  role: string;
  may_claim: string[];
}
