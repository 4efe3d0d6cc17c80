import { FinalStatus } from "../records/jobs.ts";
import type { Page, PageQuery } from "../records/page.ts";
import { templateOwner } from "../records/shared-names.ts";
import type { Template, TemplateSummary, TemplateVersion, VersionFigures } from "../records/templates.ts";
import { Refusal } from "../util/errors.ts";
import { plural } from "../util/text.ts";
import { selectPage } from "./paging.ts";

/** The names of the secrets and skills that a template shares with its teams. */
export interface SharedNames {
  secrets: string[];
  skills: string[];
}

/** A team that follows a template, with the values that it last gave. */
export interface Follower {
  position: number;
  tenant: string;
  team: string;
  variables: Record<string, string>;
}

type VersionRow = Omit<TemplateVersion, "variables" | "config"> & { variables: string; file: string };

const SUMMARY = `name, current_version, created_at,
  (SELECT max(version) FROM template_versions WHERE template = templates.name) AS version,
  (SELECT count(*) FROM teams WHERE template = templates.name) AS teams`;

/** Makes the hidden tenant that a template's secrets and skills belong to, unless it exists. */
export async function reserveOwner(db: D1Database, template: string): Promise<void> {
  await db
    .prepare("INSERT INTO tenants (id, is_template) VALUES (?, 1) ON CONFLICT DO NOTHING")
    .bind(templateOwner(template))
    .run();
}

/** Stores the next version, unless the newest one is the same. */
export async function saveTemplateVersion(
  db: D1Database,
  { name, variables, config }: Pick<TemplateVersion, "name" | "variables" | "config">,
): Promise<{ version: number; created: boolean }> {
  const newest = "SELECT coalesce(max(version), 0) AS version FROM template_versions WHERE template = ?1";
  const [made, , saved] = await db.batch<{ version: number }>([
    db.prepare("INSERT INTO templates (name) VALUES (?) ON CONFLICT DO NOTHING RETURNING 1").bind(name),
    db
      .prepare(
        `INSERT INTO template_versions (template, version, variables, file)
         SELECT ?1, newest.version + 1, ?2, ?3 FROM (${newest}) AS newest WHERE NOT EXISTS (
           SELECT 1 FROM template_versions
           WHERE template = ?1 AND version = newest.version AND variables = ?2 AND file = ?3)`,
      )
      .bind(name, JSON.stringify(variables), JSON.stringify(config)),
    db.prepare(newest).bind(name),
  ]);
  return { version: saved?.results[0]?.version ?? 0, created: made?.results.length === 1 };
}

/** Reads one version of a template, or the newest. */
export async function readTemplateVersion(
  db: D1Database,
  name: string,
  version?: number,
): Promise<TemplateVersion | null> {
  const row = await db
    .prepare(
      `SELECT template AS name, version, variables, file, created_at FROM template_versions
       WHERE template = ?1 AND version = coalesce(?2, (SELECT max(version) FROM template_versions WHERE template = ?1))`,
    )
    .bind(name, version ?? null)
    .first<VersionRow>();
  if (!row) return null;
  const { variables, file, ...rest } = row;
  return { ...rest, variables: JSON.parse(variables), config: JSON.parse(file) };
}

/**
 * The version that a team gets when it applies its file. That is the current one, unless a later, partial rollout gave
 * the team `held`, which it then keeps. Null if there is no such template.
 */
export function versionToFollow(db: D1Database, name: string, held: number | null): Promise<number | null> {
  return db
    .prepare(
      `SELECT iif(
         EXISTS (SELECT 1 FROM rollouts WHERE template = ?1 AND seq > current_since AND version = ?2),
         ?2, current_version) AS version
       FROM templates WHERE name = ?1`,
    )
    .bind(name, held)
    .first<number>("version");
}

export async function readSharedNames(db: D1Database, template: string): Promise<SharedNames> {
  const { results } = await db
    .prepare(
      `SELECT 'secret' AS kind, name FROM secrets WHERE tenant = ?1
       UNION ALL SELECT kind, name FROM bundles WHERE tenant = ?1`,
    )
    .bind(templateOwner(template))
    .all<{ kind: string; name: string }>();
  const namesOf = (wanted: string): string[] =>
    results.flatMap(({ kind, name }) => (kind === wanted ? name : []));
  return { secrets: namesOf("secret"), skills: namesOf("skill") };
}

export async function listFollowers(
  db: D1Database,
  template: string,
  after: number,
  limit: number,
): Promise<Follower[]> {
  const { results } = await db
    .prepare(
      `SELECT rowid AS position, tenant, name AS team, variables FROM teams
       WHERE template = ? AND rowid > ? ORDER BY rowid LIMIT ?`,
    )
    .bind(template, after, limit)
    .all<Omit<Follower, "variables"> & { variables: string }>();
  return results.map((row) => ({ ...row, variables: JSON.parse(row.variables) }));
}

export function listTemplates(db: D1Database, query: PageQuery): Promise<Page<TemplateSummary>> {
  return selectPage(db, { table: "templates", columns: SUMMARY }, query);
}

/** A template, with the figures of each version side by side. */
export async function readTemplate(db: D1Database, name: string): Promise<Template | null> {
  const summary = await db
    .prepare(`SELECT ${SUMMARY} FROM templates WHERE name = ?`)
    .bind(name)
    .first<TemplateSummary>();
  if (!summary) return null;
  const byStatus = FinalStatus.options.map(
    (status) => `'${status}', coalesce(sum(jobs) FILTER (WHERE status = '${status}'), 0)`,
  );
  const { results } = await db
    .prepare(
      `WITH held AS (SELECT template_version AS version, count(*) AS teams FROM teams WHERE template = ?1 GROUP BY 1)
       SELECT version, coalesce(teams, 0) AS teams, json_object(${byStatus.join(", ")}) AS jobs,
         round(sum(usd) / sum(jobs), 6) AS usd_per_job, round(sum(seconds) / sum(jobs), 3) AS seconds_per_job,
         created_at
       FROM template_versions LEFT JOIN job_totals USING (template, version) LEFT JOIN held USING (version)
       WHERE template = ?1 GROUP BY version ORDER BY version`,
    )
    .bind(name)
    .all<Omit<VersionFigures, "jobs"> & { jobs: string }>();
  return { ...summary, versions: results.map((row) => ({ ...row, jobs: JSON.parse(row.jobs) })) };
}

/** Deletes a template with its secrets and skills. Returns whether there was any of those. */
export async function deleteTemplate(db: D1Database, name: string): Promise<boolean> {
  const isUnused = "NOT EXISTS (SELECT 1 FROM teams WHERE template = ?1)";
  const [users, ...deletions] = await db.batch<{ teams: number; example: string }>([
    db
      .prepare(
        "SELECT count(*) AS teams, min(tenant || '/' || name) AS example FROM teams WHERE template = ?",
      )
      .bind(name),
    db.prepare(`DELETE FROM templates WHERE name = ?1 AND ${isUnused}`).bind(name),
    db.prepare(`DELETE FROM tenants WHERE id = ?2 AND ${isUnused}`).bind(name, templateOwner(name)),
  ]);
  const { teams = 0, example } = users?.results[0] ?? {};
  if (teams === 0) return deletions.some(({ meta }) => meta.changes > 0);
  throw new Refusal(
    "conflict",
    `The template ${name} is followed by ${plural(teams, "team")}, such as ${example}. Delete them, or give them other files.`,
  );
}
