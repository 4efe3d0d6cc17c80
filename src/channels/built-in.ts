import type { Channel } from "./channel.ts";
import { chat } from "./chat/channel.ts";
import { deliver } from "./deliver/channel.ts";
import { diagnostics } from "./diagnostics/channel.ts";
import { mcpServer } from "./mcp-server/channel.ts";
import { mcpSessions } from "./mcp-sessions/channel.ts";
import { schedules } from "./schedules/channel.ts";
import { slack } from "./slack/channel.ts";
import { traces } from "./traces/channel.ts";
import { webhooks } from "./webhooks/channel.ts";

/** The channels that every deployment has. A new one is a folder beside these, and an entry here. */
export const BUILT_IN_CHANNELS: Channel[] = [
  schedules,
  webhooks,
  slack,
  chat,
  deliver,
  diagnostics,
  mcpSessions,
  mcpServer,
  traces,
];
