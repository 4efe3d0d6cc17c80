import type { Tool } from "./tool.ts";

export const scheduleTools: Tool[] = [];
