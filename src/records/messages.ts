import type Anthropic from "@anthropic-ai/sdk";
import * as z from "zod";

export type ContentBlock = Anthropic.ContentBlockParam;
export type MediaBlock = Anthropic.ImageBlockParam | Anthropic.DocumentBlockParam;

/** An entry of a member's transcript. Never edited once stored. */
export interface Message {
  seq: number;
  role: "user" | "assistant";
  content: ContentBlock[];
  job_id: string;
  at: string;
}

/** A message in the form that the Messages API is sent. */
export interface NormalizedMessage {
  role: "user" | "assistant";
  content: ContentBlock[];
}

/** What a member is told of its earlier work when its context restarts. */
export const CompactSummary = z.object({
  task_overview: z.string(),
  current_state: z.string(),
  key_decisions: z.array(z.string()),
  next_steps: z.array(z.string()),
});
export type CompactSummary = z.infer<typeof CompactSummary>;

/** The sources of a prompt. All but `dynamic` are frozen into the system prompt. */
export interface PromptParts {
  core: string;
  tools: string;
  skills: string;
  memory: string;
  dynamic: string;
}

export const SystemPromptBlock = z
  .object({
    source: z.enum(["core", "tools", "skills", "memory", "dynamic"]),
    text: z.string(),
    size: z.number().describe("In characters."),
    cache_scope: z
      .enum(["config", "context"])
      .nullable()
      .describe("Fixed until the team file changes, or until the next compaction. Null: appended instead."),
  })
  .meta({ id: "SystemPromptBlock" });
export type SystemPromptBlock = z.infer<typeof SystemPromptBlock>;

/** A tool as the model sees it: one of Kumi's, or one that Anthropic runs. */
export type ToolSpec = Anthropic.Tool | Anthropic.WebSearchTool20250305;

export const MemberPrompt = z
  .object({ blocks: z.array(SystemPromptBlock), tools: z.array(z.string()) })
  .meta({ id: "MemberPrompt" });
export type MemberPrompt = z.infer<typeof MemberPrompt>;
