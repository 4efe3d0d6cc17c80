import { isTimeStale, timeSection } from "../loop/clock.ts";
import { changes, jobFrames, sectionsOf, todoSection } from "../loop/dynamic.ts";
import { note } from "../loop/frames.ts";
import { estimateTokens } from "../loop/history.ts";
import {
  type FrozenPrompt,
  freeze,
  isSameApartFromMemory,
  promptBlock,
  promptParts,
} from "../loop/prompt.ts";
import type { Authority } from "../permissions/decide.ts";
import { callPart } from "../platform/calls.ts";
import type { Env } from "../platform/env.ts";
import type { MemberPrompt } from "../records/messages.ts";
import type { MemberAddress, TeamFacts } from "../records/rpc/teammate.ts";
import { loadSecrets } from "../store/secrets.ts";
import { skillsPrompt } from "../tools/builtin/skills.ts";
import { serverTools } from "../tools/builtin/web-search.ts";
import { toolsOf } from "../tools/list.ts";
import { mcpTools } from "../tools/mcp/tools.ts";
import { shownTools } from "../tools/shown.ts";
import type { ToolDispatchMap } from "../tools/tool.ts";
import { LOOP_LIMITS } from "../util/limits.ts";
import type { ActiveQuery, GrantedPermit } from "./active-query.ts";
import type { Member } from "./member.ts";
import { type KnownMemories, type Recollection, recall } from "./recall.ts";

/** What was read for the prompt, to be applied in the commit before the call. */
export interface PromptUpdate {
  /** Null if the frozen prompt stands. */
  prompt: FrozenPrompt | null;
  memoryNews: string[];
  memories: KnownMemories;
}

type Sources = Omit<MemberAddress, "version"> & { env: Env };

/** Reads what may have changed: everything at the start of a query, and later only memory, when Team says so. */
export async function readPromptUpdate(
  active: ActiveQuery,
  { facts, preload }: GrantedPermit,
): Promise<PromptUpdate> {
  const { member, assignment } = active;
  const sources = { env: member.env, identity: member.identity, ...assignment, memories: preload?.memories };
  const frozen = member.prompt.value;
  const known = member.told.value.memories;
  const read = <T>(load: () => Promise<T>): Promise<T> => active.unlessAbandoned(callPart("D1", load));
  const appended = ({ shared, personal, known }: Recollection): PromptUpdate => {
    return { prompt: null, memoryNews: [shared, personal], memories: known };
  };
  if (frozen && active.briefedAt === facts.memory_version)
    return { prompt: null, memoryNews: [], memories: known };
  if (frozen && active.query.has_started) return appended(await read(() => recall(sources, known)));

  const [site, skills, news] = await Promise.all([
    active.site(),
    read(() => skillsPrompt(sources)),
    read(() => recall(sources, frozen ? known : {})),
  ]);
  const build = (memory: string): FrozenPrompt =>
    buildPrompt(sources, site.tools, site.authority(), { skills, memory });
  if (frozen && isSameApartFromMemory(frozen, build(""))) return appended(news);
  if (!frozen) return { prompt: build(news.shared), memoryNews: [news.personal], memories: news.known };
  // The prompt is rebuilt but the history stays, so changes to the memories in that history are still appended.
  const { shared } = await read(() => recall(sources, {}));
  return { ...appended(news), prompt: build(shared) };
}

/** Applies an update, and returns the texts of the dynamic part that are to be appended. Call within `commit`. */
export function applyPromptUpdate(active: ActiveQuery, update: PromptUpdate, facts: TeamFacts): string[] {
  const { member, assignment, query } = active;
  if (update.prompt) {
    member.state.live.tokens += estimateTokens(update.prompt) - estimateTokens(member.prompt.value);
    member.prompt.set(update.prompt);
    member.transcript.dropThinking();
  }
  active.briefedAt = facts.memory_version;

  const { profile, job } = assignment;
  const now = { at: Date.now(), zone: job.timezone ?? "UTC" };
  const told = member.told.value;
  const isPlanMode = assignment.config.permissions.mode === "plan";
  const sections = sectionsOf({
    ...assignment,
    facts,
    member: member.state.context,
    gate: query.gate,
    isPlanMode,
  });
  const isNewJob = told.job_id !== job.id;
  const tellsTime = isNewJob || isTimeStale(told.time, now);
  const time = tellsTime ? now.at : told.time;
  member.told.set({ ...told, sections, memories: update.memories, job_id: job.id, time });
  const parts = [
    tellsTime ? timeSection(now) : "",
    ...changes(told.sections, sections),
    ...update.memoryNews,
  ];
  const news = [...parts, todoReminder(member)].filter((part) => part !== "").join("\n\n");
  const subject = { job: job.id, member: profile.name, owner: job.owner ?? "" };
  return [...(news === "" ? [] : [note(news, subject)]), ...(isNewJob ? jobFrames(profile, job) : [])];
}

function todoReminder({ state }: Member): string {
  const isUnfinished = state.context.plan.todos.some((todo) => todo.status !== "completed");
  if (!isUnfinished || state.turns_since_todos < LOOP_LIMITS.staleTodoTurns) return "";
  state.turns_since_todos = 0;
  return `${todoSection(state.context.plan)}\nThis list has not changed for a while. If it is out of date, update it with todo_write.`;
}

/** The prompt that a member is using. Null before its first call. */
export function promptInUse({ prompt, told }: Member): MemberPrompt | null {
  if (!prompt.value) return null;
  const dynamic = Object.values(told.value.sections).filter((text) => text !== "");
  return present(prompt.value, dynamic.join("\n\n"));
}

/** The prompt that a member would start with. */
export async function previewPrompt(env: Env, address: MemberAddress): Promise<MemberPrompt> {
  const { identity, config, profile } = address;
  const sources = { env, ...address };
  const secrets = await loadSecrets(env, identity);
  const [discovered, skills, { shared }] = await Promise.all([
    mcpTools({ ...sources, secrets, signal: new AbortController().signal, emit: () => {} }),
    skillsPrompt(sources),
    recall({ ...sources, job: null }, {}),
  ]);
  const authority = { permissions: config.permissions, lineage: profile.lineage, gate: null };
  return present(
    buildPrompt(sources, toolsOf(sources, discovered), authority, { skills, memory: shared }),
    "",
  );
}

function buildPrompt(
  sources: Sources,
  tools: ToolDispatchMap,
  authority: Authority,
  { skills, memory }: { skills: string; memory: string },
): FrozenPrompt {
  const { identity, config, profile } = sources;
  const { specs, hasTeam } = shownTools(sources, tools);
  const parts = promptParts({
    hasTeam,
    team: identity.team,
    config,
    profile,
    memory,
    toolInstructions: [...new Set(specs.flatMap(({ name }) => tools.get(name)?.instructions ?? []))],
    skills,
  });
  return freeze(parts, [...specs, ...serverTools(sources, authority)]);
}

function present({ blocks, tools }: FrozenPrompt, dynamic: string): MemberPrompt {
  return { blocks: [...blocks, promptBlock("dynamic", dynamic)], tools: tools.map((tool) => tool.name) };
}
