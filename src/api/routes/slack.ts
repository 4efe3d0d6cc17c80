import type { Route } from "../route.ts";

export const slackRoutes: Route[] = [];
