import type { Tool } from "../tool.ts";
import { fileTools } from "./files.ts";
import { runJsTool } from "./run-js.ts";
import { bashTool } from "./shell.ts";
import { worktreeTools } from "./worktrees.ts";

/** Every tool that works on the team's workspace. */
export const workspaceTools: Tool[] = [...fileTools, bashTool, runJsTool, ...worktreeTools];
