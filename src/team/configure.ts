import type { TeamIdentity } from "../records/ids.ts";
import { configuredMembers, type TeamConfig } from "../records/team-file/config.ts";
import type { ConfigChange, ConfigOutcome } from "../records/versions.ts";
import type { Copy } from "../store/copies.ts";
import { Refusal } from "../util/errors.ts";
import { canonicalJson } from "../util/json.ts";
import { isoTime } from "../util/text.ts";
import { scheduleRetention } from "./erasure.ts";
import { openJobsIn, recheckThread } from "./jobs/threads.ts";
import { isBusy } from "./members/busy.ts";
import { relieve } from "./members/lifecycle.ts";
import { findMember } from "./members/roster.ts";
import type { TeamStore } from "./storage/store.ts";
import { addVersion, headerOf, raiseFence } from "./versions.ts";

export interface Applied extends ConfigOutcome {
  /** The members that are being told of the file's permissions. */
  told: string[];
}

/** Makes the change's file the team's next version, unless the team has that file from that source already. */
export function applyConfig(team: TeamStore, identity: TeamIdentity, change: ConfigChange): Applied {
  const { id, config, template, applied_by, if_version, fence } = change;
  const before = team.storedConfig.value;
  const header = before && headerOf(team, before.version);
  const unchanged = {
    version: before?.version ?? 0,
    created: false,
    changed: false,
    overtaken: false,
    told: [],
  };
  if (header?.change_id === id) return { ...unchanged, created: unchanged.version === 1, changed: true };
  if (fence !== undefined && fence < (header?.fence ?? 0)) return { ...unchanged, overtaken: true };
  if (if_version !== undefined && if_version !== unchanged.version) {
    const message = `The team's file has changed, and is now version ${unchanged.version}. Read it, then try again.`;
    throw new Refusal("precondition_failed", message);
  }
  if (
    before &&
    canonicalJson([before.config, header?.template ?? null]) === canonicalJson([config, template])
  ) {
    raiseFence(team, before.version, fence ?? 0);
    return unchanged;
  }

  const version = unchanged.version + 1;
  team.storedConfig.set({ identity, version, config });
  addVersion(
    team,
    { version, config, template, applied_by, created_at: isoTime(Date.now()) },
    { change_id: id, fence: fence ?? header?.fence ?? 0 },
  );
  const told = before ? switchFrom(team, before.config) : [];
  return { ...unchanged, version, created: !before, changed: true, told };
}

/** Whether the team was last run by release 0.1.0, which kept no versions and copied no requests to D1. */
export function predatesVersions(team: TeamStore): boolean {
  const stored = team.storedConfig.value;
  return stored !== null && !team.isErasing.value && headerOf(team, stored.version) === null;
}

/** Makes such a team's file its only known version. Returns the copies of its pending requests, for D1. */
export function startVersions(team: TeamStore): Copy[] {
  const unknown = { template: null, applied_by: null, created_at: null };
  addVersion(team, { ...team.versionedConfig, ...unknown }, { change_id: null, fence: 0 });
  return team.requests.where("status = 'pending'").map(({ record }) => ({ type: "request_opened", record }));
}

/** Brings the work in progress in line with the new file. Returns the members that are told of its permissions. */
function switchFrom(team: TeamStore, before: TeamConfig): string[] {
  const { version, config } = team.versionedConfig;
  team.emit("team.updated", {}, { version });
  const kept = new Set(configuredMembers(config).map((member) => member.name));
  const removed = configuredMembers(before).filter((member) => !kept.has(member.name));
  for (const thread of new Set(team.jobs.where("ended_at IS NULL").map((job) => job.thread))) {
    for (const { name } of removed) retire(team, thread, name);
    recheckThread(team, thread);
  }
  scheduleRetention(team);
  team.unsettled.line = true;

  const runners = team.runs
    .where("status = 'running'")
    .flatMap(({ record }) => findMember(team, record.thread, record.member) ?? []);
  const atWork = new Set(
    [...team.members.where("job_id IS NOT NULL"), ...runners].map((member) => member.id),
  );
  for (const id of atWork)
    team.toMembers.put(id, { type: "permissions", version, permissions: config.permissions });
  return [...atWork];
}

function retire(team: TeamStore, thread: string, name: string): void {
  const member = findMember(team, thread, name);
  if (!member || member.added || member.stopped_by) return;
  const ownsJob = openJobsIn(team, thread).some((job) => job.owner === name);
  if (ownsJob || member.task_id !== null || isBusy(team, member, () => true)) {
    relieve(team, member, "removal");
  }
}
