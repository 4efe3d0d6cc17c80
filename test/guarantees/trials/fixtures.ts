// A fixture is all that one release had stored at a moment in the middle of its work, and what its API showed.
import { createHash } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { parse, stringify } from "yaml";
import { CHAT_MIGRATIONS } from "../../../src/channels/chat/turns.ts";
import { TEAM_MIGRATIONS } from "../../../src/team/storage/schema.ts";
import { TEAMMATE_MIGRATIONS } from "../../../src/teammate/schema.ts";
import { DISPATCHER_MIGRATIONS } from "../../../src/workspace/runners/store.ts";
import { MIGRATIONS as WORKSPACE_MIGRATIONS } from "../../../src/workspace/schema.ts";
import { Effects, Outside } from "../support/outside.ts";
import { scenarioThinking } from "../support/scenario.ts";
import { D1_MIGRATIONS } from "../world/d1.ts";
import { World } from "../world/world.ts";
import { Trial } from "./trial.ts";

const FOLDER = new URL("../../fixtures/storage/", import.meta.url);

export const OBJECT_MIGRATIONS = {
  TEAM: TEAM_MIGRATIONS,
  TEAMMATE: TEAMMATE_MIGRATIONS,
  WORKSPACE: WORKSPACE_MIGRATIONS,
};

/** A digest of each migration in the source, by store. Comments and spacing do not count. */
export function migrationDigests(): Record<string, string[]> {
  const digest = (migration: unknown) => {
    const code = String(migration)
      .replace(/^\s*(--|\/\/).*$/gm, "")
      .replace(/\s+/g, "");
    return createHash("sha256").update(code).digest("hex").slice(0, 16);
  };
  return {
    D1: D1_MIGRATIONS.map(({ name, sql }) => `${name} ${digest(sql)}`),
    ...Object.fromEntries(
      Object.entries({ ...OBJECT_MIGRATIONS, DISPATCHER: DISPATCHER_MIGRATIONS, CHAT: CHAT_MIGRATIONS }).map(
        ([store, list]) => [store, list.map(digest)],
      ),
    ),
  };
}

export function fixtureNames(): string[] {
  mkdirSync(FOLDER, { recursive: true });
  return readdirSync(FOLDER);
}

/** `reads` pairs a path under /v1 with its answer. */
export function saveFixture(
  name: string,
  { world, outside, tenant, accepted }: Trial,
  reads: unknown[],
): void {
  const folder = new URL(`${name}/`, FOLDER);
  const write = (file: string, text: string) => writeFileSync(new URL(file, folder), text);
  const stored = [...world.objects.values()].filter(({ disk }) => disk.sqlite.tables().length > 0);
  const objects = stored.map(({ binding, name, disk }, index) => {
    return { binding, name, alarm: disk.alarm, file: `${binding.toLowerCase()}-${index}.sql` };
  });
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  for (const [index, { disk }] of stored.entries()) write(objects[index].file, disk.sqlite.dump());
  write("d1.sql", world.d1.sqlite.dump());
  write("reads.jsonl", reads.map((read) => `${JSON.stringify(read)}\n`).join(""));
  const { orders, billedCalls } = outside;
  const manifest = { migrations: migrationDigests(), now: world.clock.now, key: tenant.key, accepted };
  write("manifest.yaml", stringify({ ...manifest, orders, billedCalls, objects }));
}

/** A world that holds the fixture's storage, and in which nothing has run yet. */
export function openFixture(name: string) {
  const read = (file: string) => readFileSync(new URL(`${name}/${file}`, FOLDER), "utf8");
  const manifest = parse(read("manifest.yaml"));
  // Another seed than the one that made it, or the same ids would be drawn again.
  const world = new World(1, manifest.now);
  // A table can refer to one that a later migration made, and so comes later in the dump.
  world.d1.sqlite.db.exec(`PRAGMA foreign_keys = OFF; ${read("d1.sql")} PRAGMA foreign_keys = ON;`);
  world.d1.applied.push(...manifest.migrations.D1.map((line) => line.split(" ")[0]));
  for (const { binding, name, alarm, file } of manifest.objects) {
    const object = world.object(binding, name);
    object.disk.sqlite.db.exec(read(file));
    object.disk.alarm = alarm;
    object.crash();
  }
  const outside = new Outside(scenarioThinking(new Effects("later-")));
  outside.orders.push(...manifest.orders);
  outside.billedCalls = manifest.billedCalls;
  const trial = new Trial(world, outside);
  trial.accepted.push(...manifest.accepted);
  const reads = read("reads.jsonl").trimEnd().split("\n");
  return { manifest, trial, reads: reads.map((line) => JSON.parse(line)) };
}
