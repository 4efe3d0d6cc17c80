import { PluginRecord, readPlugin } from "../../records/plugins.ts";
import type { Route } from "../route.ts";
import { bundleRoutes } from "./bundles.ts";

export const pluginRoutes: Route[] = bundleRoutes("plugin", PluginRecord, readPlugin);
