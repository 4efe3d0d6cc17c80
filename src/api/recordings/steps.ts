import { commandsOf } from "../../permissions/shell-words.ts";
import type { EventData } from "../../records/event-types.ts";
import type { TeamEvent } from "../../records/events.ts";
import type { Job } from "../../records/jobs.ts";
import type { Message } from "../../records/messages.ts";
import { HUMAN } from "../../records/names.ts";
import type {
  PersonStep,
  RecordedHook,
  RecordedResult,
  RecordedStep,
  StepOf,
} from "../../records/recording.ts";
import type { RequestRecord } from "../../records/requests.ts";
import type { JobArchive } from "../../records/rpc/recording.ts";
import { poolOf, poolsOf } from "../../records/team-file/runner.ts";
import { httpTool } from "../../tools/http.ts";
import { withContext } from "../../tools/pipeline/results.ts";
import { isJsonObject } from "../../util/json.ts";
import { MemberSteps, type Moment, noteHook, type Placed, type PlacedCall } from "./member-steps.ts";

/** Puts all that happened in a job into one order, which a replay then follows. */

/** The codes with which a job fails when its owner's query does. */
const OWNERS_ERRORS = ["max_turns", "model_error", "refusal", "repeating"];

const AFTER_ALL: Moment = { seq: Number.MAX_SAFE_INTEGER, at: "9999" };

const FILE_CHANGING_TOOLS = ["write_file", "edit_file", "bash", "run_js", "worktree_close"];
const WORKSPACE_TOOLS = [...FILE_CHANGING_TOOLS, "read_file", "worktree_enter"];
const REACHES_REMOTE = /^git (?:-[cC] \S+ |--\S+ )*(?:clone|fetch|pull|push|ls-remote)(?: |$)/;

/** What the pipeline puts between a tool's result and the first thing that a hook adds to it. */
const HOOK_CONTEXT = withContext({ text: "" }, [""]).text;

/** `events` are the thread's, from the job's first to its last. `messages` are each member's in this job. */
export function stepsOf(
  archive: JobArchive,
  events: TeamEvent[],
  messages: Map<string, Message[]>,
): RecordedStep[] {
  const { job } = archive;
  const own = events.filter((event) => event.job_id === job.id);
  const runIds = new Set(own.flatMap(({ type, data }) => (type === "runtime_task.started" ? [data.id] : [])));
  const facts = { existsFrom: placesOfMailAndTasks(own), runIds };
  const members = new Map([...messages].map(([name, its]) => [name, new MemberSteps(name, its, facts)]));
  const ownerFailed = hasOwnerFailed(job, own);
  const untilEnd = beforeTheEnd(events, job, ownerFailed);

  for (const event of untilEnd.filter(({ job_id }) => job_id === job.id)) dispatch(event, members);
  if (ownerFailed) members.get(job.owner ?? "")?.endQuery(AFTER_ALL);
  for (const member of members.values()) member.cutShort(AFTER_ALL.at);

  const calls = [...members.values()].flatMap((member) => [...member.calls.values()]);
  for (const call of calls) markOutside(archive, call.step, call.finished);
  markRaces(calls);
  const placed: Placed<RecordedStep>[] = [
    ...[...members.values()].flatMap((member) => inOwnOrder(member.steps)),
    ...runSteps(archive, own, calls),
  ];
  const fromPeople = placed.flatMap(({ step }) =>
    step.type === "turn" ? step.mail.map((it) => ({ ...it, to: step.member })) : [],
  );
  const steering = fromPeople.filter(({ from, type }) => from === HUMAN && type === "message");
  placed.push(
    ...untilEnd.flatMap((event) =>
      personSteps(event, job, steering).map((step) => ({ seq: event.seq, step })),
    ),
  );
  const steps = placed.sort((a, b) => a.seq - b.seq).map(({ step }) => step);
  markAfterOutsideCommand(steps, own, poolsOf(archive.team.config).length > 0);
  return steps;
}

/** Team logs several events for one operation, and the operation's own step may be placed at any of them. */
const OF_AN_OPERATION = /^(mail\.sent|task\.|request\.c|warning\.)/;

/** For each piece of mail and each task, a seq by which the step that made it has surely been taken. */
function placesOfMailAndTasks(events: TeamEvent[]): Map<string, number> {
  const places = new Map<string, number>();
  for (const [index, { seq, at, type, data }] of events.entries()) {
    if (type === "notification.delivered") places.set(data.id, seq);
    if (type !== "mail.sent" && type !== "task.created") continue;
    let last = index;
    while (events[last + 1]?.at === at && OF_AN_OPERATION.test(events[last + 1]?.type ?? "")) last++;
    places.set(data.id, events[last]?.seq ?? seq);
  }
  return places;
}

/** Whether the owner's own query ended in an error. Team then fails the job, and stops everyone else. */
function hasOwnerFailed({ error, owner }: Job, events: TeamEvent[]): boolean {
  if (error?.code !== "gave_up") return OWNERS_ERRORS.includes(error?.code ?? "");
  return events.some(
    ({ type, member, data }) =>
      type === "hook.decided" && member === owner && data.kind === "query_start" && data.decision === "block",
  );
}

/** Leaves out the job's end. When a job is aborted its members go idle just before it ends, and that is no step of theirs. */
function beforeTheEnd(events: TeamEvent[], job: Job, ownerFailed: boolean): TeamEvent[] {
  const end = events.findIndex(({ type, job_id }) => job_id === job.id && type === `job.${job.status}`);
  const untilEnd = events.slice(0, end < 0 ? undefined : end);
  const wasAborted =
    ownerFailed ||
    job.status === "cancelled" ||
    !["gave_up", "invalid_output", undefined].includes(job.error?.code);
  if (!wasAborted) return untilEnd;
  const lastOfWork = untilEnd.findLastIndex((event) => event.at !== events[end]?.at || !isPartOfAbort(event));
  return untilEnd.slice(0, lastOfWork + 1);
}

function isPartOfAbort({ type, data }: TeamEvent): boolean {
  if (type === "member.status") return data.status === "idle";
  return ["request.cancelled", "runtime_task.killed", "task.cancelled", "warning.raised"].includes(type);
}

function dispatch(event: TeamEvent, members: Map<string, MemberSteps>): void {
  const { type, data } = event;
  const member = members.get(event.member ?? "");
  member?.take(event);
  if (type === "subagent.started") members.get(data.name)?.beginQuery(event);
  if (type === "subagent.ended") members.get(data.name)?.endQuery(event);
  if (type === "member.status" && data.status === "working") member?.beginQuery(event);
  if (type === "member.status" && data.status === "idle") member?.endQuery(event);
}

/** Moves steps later where needed, so that sorting by `seq` never changes the order of one member's own steps. */
function inOwnOrder<Step>(steps: Placed<Step>[]): Placed<Step>[] {
  let latest = 0;
  return steps.map(({ seq, step }) => {
    latest = Math.max(latest, seq);
    return { seq: latest, step };
  });
}

/** Gives a call that left Kumi the answer that a replay is to use. */
function markOutside(
  { team: { config }, outputs }: JobArchive,
  step: StepOf<"call" | "run">,
  finished: TeamEvent<"tool.finished"> | undefined,
): void {
  if (!finished || !hasRun(finished.data) || startsRun(step)) return;
  const { route, is_error, result } = finished.data;
  const isService = route?.source !== "native" || step.tool === "http_request";
  const leavesKumi = (): boolean =>
    poolOf(config, step.member.split("/")) !== null ||
    commandsOf(String(step.input.command)).some((command) => REACHES_REMOTE.test(command));
  if (!isService && !(step.tool === "bash" && leavesKumi())) return;

  const text = outputs[step.id] ?? step.result?.text ?? result;
  const tool = config.http_tools.find(({ name }) => name === step.tool);
  const prepared = tool && httpTool(tool).prepare(inputAsRun(step), config);
  step.outside = {
    kind: isService ? "service" : "command",
    destination: prepared?.ok ? prepared.value.traits.destination : undefined,
    output: beforeHooks(step, { text, is_error, media: step.result?.media }),
  };
}

/** Whether a call reached its tool. Release 0.1.0 did not log that, but a call that succeeded surely did. */
function hasRun({ held, is_error, ran = !held && !is_error }: EventData["tool.finished"]): boolean {
  return ran;
}

function startsRun({ type, tool, input }: StepOf<"call" | "run">): boolean {
  return type === "call" && (tool === "bash" || tool === "run_js") && input.background === true;
}

/** A tool's result without what hooks added to it, since a replay asks the hooks again. */
function beforeHooks({ hooks = [] }: StepOf<"call" | "run">, told: RecordedResult): RecordedResult {
  const wasAddedTo = hooks.some(({ reply }) => reply?.context || reply?.input);
  const [text = ""] = wasAddedTo ? told.text.split(HOOK_CONTEXT) : [told.text];
  return { ...told, text, is_error: told.is_error && !hooks.some(({ kind }) => kind === "post_tool") };
}

function inputAsRun({ input, hooks = [] }: StepOf<"call" | "run">): StepOf<"call">["input"] {
  const { intent: _, ...asked } = input;
  return hooks.findLast(({ reply }) => reply?.input)?.reply?.input ?? asked;
}

/**
 * A recording does not have the files that a runner or a clone wrote. So from the first such command on,
 * whatever reads or changes files must be answered from the recording too, as must a task's failed check.
 */
function markAfterOutsideCommand(steps: RecordedStep[], events: TeamEvent[], hasRunner: boolean): void {
  const calls = steps.filter((step) => step.type === "call" || step.type === "run");
  const first = calls.findIndex(({ outside }) => outside?.kind === "command");
  const finished = events.filter((event) => event.type === "tool.finished");
  const ran = new Set(finished.filter(({ data }) => hasRun(data)).map(({ data }) => data.call_id));
  for (const [index, step] of calls.entries()) {
    const { tool, result, outside } = step;
    if (outside || !result || !ran.has(step.id) || startsRun(step)) continue;
    const isAfter = first >= 0 && index > first;
    const mayBeFailedCheck = tool === "task_update" && result.is_error && (isAfter || hasRunner);
    if (mayBeFailedCheck || (isAfter && WORKSPACE_TOOLS.includes(tool)))
      step.outside = { kind: "command", output: beforeHooks(step, result) };
  }
}

/** Marks the workspace calls that overlap another member's change, since the log does not say which came first. */
function markRaces(calls: PlacedCall[]): void {
  const changes = calls.filter(({ step }) => FILE_CHANGING_TOOLS.includes(step.tool));
  const touches = calls.filter(({ step }) => WORKSPACE_TOOLS.includes(step.tool));
  for (const { step, during } of touches) {
    const overlaps = (other: PlacedCall): boolean =>
      other.step.member !== step.member && other.during[0] <= during[1] && during[0] <= other.during[1];
    if (changes.some(overlaps)) step.raced = true;
  }
}

const RUN_ENDINGS = ["completed", "failed", "timed_out", "interrupted", "killed"].map(
  (it) => `runtime_task.${it}`,
);

/**
 * The steps for background and approved calls. A command is placed where it ended, since only then could others count
 * on its files, and any other run where it started. One that was killed is left out, so in a replay it waits until it
 * is killed again.
 */
function runSteps(archive: JobArchive, events: TeamEvent[], calls: PlacedCall[]): Placed<StepOf<"run">>[] {
  const requests = events.filter((event) => event.type === "request.created");
  // A run's call has the run's id.
  const byId = Map.groupBy(events, ({ data }) => data.call_id ?? data.id);
  return events
    .filter((event) => event.type === "runtime_task.started")
    .flatMap(({ seq, data: { id, member, tool, request_id } }) => {
      const own = byId.get(id) ?? [];
      const ending = own.find(({ type }) => RUN_ENDINGS.includes(type));
      if (!ending || ending.type === "runtime_task.killed") return [];
      const request = requests.find(({ data }) => data.id === request_id);
      const askedAt = request?.seq ?? seq;
      const cause = calls.findLast((call) => call.step.member === member && call.seq <= askedAt)?.step;
      const approved = request?.data.payload.input;
      const hooks: RecordedHook[] = [];
      for (const event of own) {
        if (event.type === "hook.replied" || event.type === "hook.decided" || event.type === "hook.failed")
          noteHook(hooks, event);
      }
      const step: StepOf<"run"> = {
        type: "run",
        member,
        query: cause?.query ?? 0,
        turn: cause?.turn ?? 0,
        id,
        request_id,
        tool,
        input: isJsonObject(approved) ? approved : (cause?.input ?? {}),
        result: { text: archive.outputs[id] ?? "", is_error: ending.type !== "runtime_task.completed" },
        ...(hooks.length > 0 && { hooks }),
      };
      markOutside(
        archive,
        step,
        own.find((event) => event.type === "tool.finished"),
      );
      const began = own.find(({ type }) => type === "tool.started") ?? ending;
      return [{ seq: WORKSPACE_TOOLS.includes(tool) ? ending.seq : began.seq, step }];
    });
}

/**
 * The steps that a person took in an event. Events cut mail short, so the whole text is taken out of `steering`, which
 * is people's mail as members read it.
 */
function personSteps(event: TeamEvent, job: Job, steering: { to: string; content: string }[]): PersonStep[] {
  const { type, data, member = "" } = event;
  if (type === "member.status" && data.by === "person") return [{ type: "member_stopped", name: member }];
  if (type === "member.spawned" && !event.job_id) return [{ type: "member_revived", name: member }];
  if (event.job_id !== job.id) return [];
  if (type === "mail.sent" && data.from === HUMAN && data.type === "message") {
    const read = steering.findIndex(
      ({ to, content }) => to === data.to && content.startsWith(data.content.slice(0, -1)),
    );
    const [{ content } = data] = read < 0 ? [] : steering.splice(read, 1);
    return [{ type: "steering", to: data.to, content }];
  }
  if (type === "request.expired" && event.at >= data.expires_at)
    return [{ type: "expiry", request_id: data.id }];
  const isDecision =
    (type === "request.approved" || type === "request.rejected") && data.decided_by !== data.to;
  return isDecision ? [decisionOf(data)] : [];
}

function decisionOf({ id, status, decided_by, reason, answer }: RequestRecord): PersonStep {
  const decision = {
    approve: status === "approved",
    reason: reason ?? undefined,
    answer: answer ?? undefined,
  };
  return { type: "decision", request_id: id, by: decided_by ?? "", decision };
}
