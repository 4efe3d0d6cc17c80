import { readSkill, type SkillDetails, SkillRecord } from "../../records/skills.ts";
import type { Route } from "../route.ts";
import { bundleRoutes } from "./bundles.ts";

export const skillRoutes: Route[] = bundleRoutes("skill", SkillRecord, (files, name) => {
  const { header, warnings } = readSkill(files, "", name);
  const details: SkillDetails = { description: header.description, warnings };
  return { skills: [header], details };
});
