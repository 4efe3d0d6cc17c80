import * as z from "zod";
import { ThreadKey } from "../records/ids.ts";
import { MAIN_THREAD } from "../records/names.ts";
import { PageQuery } from "../records/page.ts";

/** Parts of paths and queries that several of a team's routes share. */

export const IdPath = z.object({ id: z.string() });

/** Selects one thread. */
export const ThreadQuery = z.object({ thread: ThreadKey.default(MAIN_THREAD) });

/** Narrows a list. Without it, every thread and job is in. */
export const FilterQuery = z.object({ thread: ThreadKey.optional(), job_id: z.string().optional() });

export const ListQuery = PageQuery.extend(FilterQuery.shape);

/** For a body that creates something in a thread. */
export const threadField = { thread: ThreadKey.optional().describe("Default: `?thread=`, else main.") };

export const VersionNumber = z.coerce.number().int().positive();

/** It is strict, so that a misspelt `dry_run` is refused and does not apply the file. */
export const DryRunQuery = z.strictObject({
  dry_run: z.stringbool().default(false).describe("Check the file, and store nothing."),
});
