import type { Route } from "../route.ts";

export const requestRoutes: Route[] = [];
