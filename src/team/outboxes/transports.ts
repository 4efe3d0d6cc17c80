import type { Transport } from "../../platform/outbox.ts";
import type { MemberCommand, QueuedNotification } from "../../records/rpc/teammate.ts";
import type { DailyUsage } from "../../records/usage.ts";
import { type Copy, isCopy, writeCopies } from "../../store/copies.ts";
import { type TaskWrite, writeTasks } from "../../store/tasks.ts";
import { deleteTeamRow } from "../../store/teams.ts";
import { saveUsage } from "../../store/usage.ts";
import { SECOND } from "../../util/limits.ts";
import type { TeamStore } from "../storage/store.ts";

/** How a Team's outboxes reach Kumi's other parts. These are retried for as long as it takes. */

export const D1_LANE = "d1";

export type RecordWrite = TaskWrite | Copy | { type: "usage"; rows: DailyUsage[] } | { type: "delete_team" };

const RETRY_MS = { least: SECOND / 4, most: 15 * SECOND };

export function memberTransport(team: TeamStore): Transport<MemberCommand> {
  return {
    send(member_id, commands) {
      const delivery = team.env.TEAMMATE.getByName(member_id).deliver(
        { ...team.identity, member_id },
        commands,
      );
      if (commands.some(({ item }) => item.type === "mail")) expectQuery(team, member_id);
      return delivery;
    },
    batchSize: 50,
    concurrency: 50,
    retryMs: RETRY_MS,
  };
}

export function queueTransport(team: TeamStore): Transport<QueuedNotification> {
  return {
    async send(memberId, items) {
      expectQuery(team, memberId);
      await team.env.QUEUE.sendBatch(items.map(({ item }) => ({ body: item })));
    },
    // A batch holds 256 KB, and one notification may take nearly 100 KB.
    batchSize: 2,
    concurrency: 20,
    retryMs: RETRY_MS,
    // Each notification has a timer that sends it again.
    abandon: () => true,
  };
}

/** Mail starts a query in an idle member, so D1 is asked for what that needs while the mail travels. */
function expectQuery(team: TeamStore, memberId: string): void {
  if (team.members.has("id = ? AND job_id IS NULL", memberId)) team.inputs.warm();
}

export function d1Transport(team: TeamStore): Transport<RecordWrite> {
  return {
    async send(_, items) {
      const { env, identity } = team;
      const writes = items.map(({ item }) => item);
      const tasks = writes.filter((write) => write.type === "save" || write.type === "delete_job");
      const usage = writes.flatMap((write) => (write.type === "usage" ? write.rows : []));
      if (tasks.length > 0) await writeTasks(env.DB, identity, tasks);
      if (usage.length > 0) await saveUsage(env.DB, identity, usage);
      await writeCopies(env.DB, identity, writes.filter(isCopy));
      if (writes.some((write) => write.type === "delete_team")) await deleteTeamRow(env.DB, identity.team_id);
    },
    batchSize: 100,
    concurrency: 1,
    retryMs: RETRY_MS,
    // D1 serves every team one query at a time, so writes go in batches. A reader hurries them.
    lingerMs: 100,
  };
}
