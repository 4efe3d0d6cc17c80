import * as z from "zod";
import { Name } from "./ids.ts";
import { HeaderTemplates, UrlTemplate } from "./secrets.ts";

export const MCPServerConfig = z.strictObject({
  name: Name,
  url: UrlTemplate,
  headers: HeaderTemplates.default({}),
  auth: z.literal("oauth").optional(),
  read_only: z.array(z.string()).default([]),
});
export type MCPServerConfig = z.infer<typeof MCPServerConfig>;

export const NetworkConfig = z.strictObject({
  allow: z.array(z.string()).default([]),
  web_search: z.boolean().default(false),
});
export type NetworkConfig = z.infer<typeof NetworkConfig>;
