import type { Route } from "../route.ts";

export const worktreeRoutes: Route[] = [];
