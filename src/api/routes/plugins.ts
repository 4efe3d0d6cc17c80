import type { Route } from "../route.ts";

export const pluginRoutes: Route[] = [];
