import type { JSX } from "preact";
import type { TeamMember } from "../../../client/index.ts";
import { MAIN_THREAD } from "../../../records/names.ts";
import { counted, headline, threadName, withLocalTimes } from "../../format.ts";
import { SHOWN } from "../../limits.ts";
import { type Loading, useLoading } from "../../state/loading.ts";
import { useScope } from "../../state/scope.ts";
import { Badge, colourOf } from "../../ui/basics.tsx";
import { LiveText } from "../../ui/live.tsx";
import { Loaded } from "../../ui/loaded.tsx";

export function useRoster(thread: string = MAIN_THREAD): Loading<TeamMember[]> {
  const { team } = useScope();
  return useLoading(async () => (await team.members.list({ thread, limit: SHOWN.choices })).data, {
    staleOn: (event) => (event.thread ?? thread) === thread,
  });
}

/** The members that can be given work. */
export function activeNames({ value = [] }: Loading<TeamMember[]>): string[] {
  return value.filter(({ status }) => status !== "shutdown").map(({ name }) => name);
}

function doingNow({ activity, waiting_on, unread, todos }: TeamMember): string {
  const todo = todos.find(({ status }) => status === "in_progress");
  if (activity) return todo ? `${todo.content}: ${activity}` : activity;
  if (waiting_on.some(({ kind }) => kind === "request")) return "waiting for a decision";
  if (waiting_on.length > 0) return "waiting for a background run";
  return unread > 0 ? `${counted(unread, "message")} to read` : "";
}

interface Props {
  roster: Loading<TeamMember[]>;
  /** The members that are working now. Those in other threads are listed after the roster. */
  working: TeamMember[];
  chosen?: TeamMember;
}

export function Roster({ roster, working, chosen }: Props): JSX.Element {
  const { thread = MAIN_THREAD } = useScope();
  const elsewhere = working.filter((member) => member.thread !== thread).slice(0, SHOWN.rows);
  return (
    <Loaded from={roster}>
      {(members) => (
        <ul class="rows">
          {[...members, ...elsewhere].map((member) => (
            <MemberRow key={`${member.name}/${member.thread}`} member={member} isChosen={member === chosen} />
          ))}
        </ul>
      )}
    </Loaded>
  );
}

function MemberRow({ member, isChosen }: { member: TeamMember; isChosen: boolean }): JSX.Element {
  const { thread: shownThread = MAIN_THREAD, link, linkIn } = useScope();
  const { name, thread, role, status } = member;
  const doing = doingNow(member);
  return (
    <li>
      <a
        class="row member"
        href={thread === shownThread ? link("members", name) : linkIn(thread, "members", name)}
        aria-current={isChosen}
      >
        <span class="avatar hued" style={colourOf(name)} aria-hidden="true">
          {name[0]}
        </span>
        <div class="grow">
          <strong class="line">{thread === shownThread ? name : `${name} in ${threadName(thread)}`}</strong>
          {role !== name && <span class="line muted">{role}</span>}
          {doing && <span class="doing">{withLocalTimes(headline(doing))}</span>}
          {!isChosen && <LiveText thread={thread} member={name} isBrief />}
        </div>
        <Badge status={status} />
      </a>
    </li>
  );
}
