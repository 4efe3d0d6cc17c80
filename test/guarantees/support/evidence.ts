import type { Caller } from "./caller.ts";
import { LEDGER, SHELL_LOG } from "./outside.ts";

/** All that the public API shows of a team. */
export async function gatherEvidence(team: Caller) {
  const linesOf = async (path: string) => {
    const { status, text } = await team.insist("GET", `/files/${path}`);
    return status === 200 ? text.split("\n") : [];
  };
  const members = [];
  for (const { key: thread } of await team.list("/threads")) {
    for (const member of await team.list("/members", { thread })) {
      members.push({ ...member, messages: await team.list(`/members/${member.name}/messages`, { thread }) });
    }
  }
  return {
    members,
    jobs: await team.list("/jobs"),
    events: await team.list("/events"),
    tasks: await team.list("/tasks"),
    requests: await team.list("/requests"),
    runs: await team.list("/runtime-tasks"),
    memories: await team.list("/memory"),
    ledger: await linesOf(LEDGER),
    shellLog: await linesOf(SHELL_LOG),
  };
}

export type Evidence = Awaited<ReturnType<typeof gatherEvidence>>;

export function eventsOf({ events }: Evidence, type: string) {
  return events.filter((event) => event.type === type);
}

/** The values that occur more than once. */
export function repeatsIn<T>(values: T[]): T[] {
  return [...Map.groupBy(values, (value) => value)]
    .filter(([, same]) => same.length > 1)
    .map(([value]) => value);
}
