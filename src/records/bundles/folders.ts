import { joinPath } from "../../util/paths.ts";
import { storedAs } from "../shared-names.ts";
import { SKILLS_FOLDER, type TeamBundles } from "../workspace.ts";
import type { BundleKind } from "./files.ts";

/** Where a team finds the files of its skills and plugins, and how their authors refer to those places. */

/** A skill or plugin, by the name that the team file gives it. */
export interface NamedBundle {
  kind: BundleKind;
  bundle: string;
}

/**
 * `${CLAUDE_SKILL_DIR}` and the like, with or without braces or a default, and the older `{baseDir}`.
 * `${baseDir}` is left alone, since that is a variable in a sample of code.
 */
const FOLDER_VARIABLE =
  /\$\{CLAUDE_(SKILL_DIR|PLUGIN_ROOT|PLUGIN_DATA|PROJECT_DIR)(?::-[^}\n]{0,200})?\}|\$CLAUDE_(SKILL_DIR|PLUGIN_ROOT|PLUGIN_DATA|PROJECT_DIR)\b|(?<!\$)\{baseDir\}/g;

/** Each of a team's skills and plugins, with the owner and name under which it is stored. */
export function bundlesOf({
  tenant,
  skills,
  plugins,
}: TeamBundles): (NamedBundle & { tenant: string; name: string })[] {
  return [
    ...skills.map((bundle) => ({ kind: "skill" as const, bundle, ...storedAs(tenant, bundle) })),
    ...plugins.map((bundle) => ({ kind: "plugin" as const, bundle, tenant, name: bundle })),
  ];
}

/** The bundle's folder in the workspace. A plugin that shares its name with one of the team's skills gets a suffix. */
export function mountPath(teamSkills: string[], { kind, bundle }: NamedBundle): string {
  const bare = (written: string): string => storedAs("", written).name;
  const isTaken = kind === "plugin" && teamSkills.map(bare).includes(bundle);
  return `${SKILLS_FOLDER}/${bare(bundle)}${isTaken ? ".plugin" : ""}`;
}

/**
 * Fills in the variables that name folders. `root` is the bundle's place, and `folder` the skill's place in it.
 * The paths start from the workspace's root, since only such a path means the same in both shells.
 */
export function fillFolders(text: string, root: string, folder = ""): string {
  const folders: Record<string, string> = {
    SKILL_DIR: joinPath(root, folder),
    PLUGIN_ROOT: root,
    PLUGIN_DATA: root.replace(SKILLS_FOLDER, ".plugin-data"),
    PROJECT_DIR: ".",
  };
  return text.replace(
    FOLDER_VARIABLE,
    (written, braced?: string, bare?: string) => folders[braced ?? bare ?? "SKILL_DIR"] ?? written,
  );
}
