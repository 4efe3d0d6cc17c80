import type { Route } from "../route.ts";

export const runtimeTaskRoutes: Route[] = [];
