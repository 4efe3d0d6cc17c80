import type { ToolUseContext } from "../tools/tool.ts";

/** The memories that a member has been shown in its live context: a version for each id. */
export type KnownMemories = Record<string, number>;

export interface Recollection {
  /** News of the memories that hold for every job of this member, or "". With nothing known, it is frozen into the prompt. */
  shared: string;
  /** News of the memories that are for this job only, such as its user's, or "". Always appended. */
  personal: string;
  known: KnownMemories;
}

export type MemoryReader = Pick<ToolUseContext, "env" | "identity" | "profile"> & {
  /** Null when the prompt is only being previewed. */
  job: ToolUseContext["job"] | null;
};

/** What a member has yet to be told of its memories. */
export async function recall(_reader: MemoryReader, known: KnownMemories): Promise<Recollection> {
  return { shared: "", personal: "", known };
}
