import type { Route } from "../route.ts";

export const skillRoutes: Route[] = [];
