import type { Route } from "../route.ts";

export const threadRoutes: Route[] = [];
