import type { Outcome, Phase, QueryParams, QueryState } from "./query.ts";
import { type Transition, transition } from "./transitions.ts";

export type PhaseNamed<Name> = Extract<Phase, { name: Name }>;

/** What the loop needs from the place where it runs. Any step may be repeated after a crash. */
export interface QueryHost {
  /** Gets a permit, reads the job's mail, calls the model, and keeps what is usable of its response. */
  callModel(): Promise<Outcome>;
  /** Runs the next batch of the response's calls. */
  runTools(): Promise<Outcome>;
  /** Leaves the next suspect out of a history that was rejected. */
  repair(phase: PhaseNamed<"repair">): Outcome;
  compact(phase: PhaseNamed<"compact">): Promise<Outcome>;
  /** Looks for waiting mail, and asks the stop hooks. */
  checkStop(): Promise<Outcome>;
  /** Hands the closing text, or the error, to Team. */
  close(phase: PhaseNamed<"close">): Promise<Outcome>;
  params(): QueryParams;
  now(): number;
  random(): number;
}

/** One step of a query. The caller stores the transition, with what the step did, and comes back for the next. */
export async function step(state: QueryState, host: QueryHost): Promise<Transition> {
  const outcome = await perform(state.phase, host);
  return transition(state, outcome, { params: host.params(), now: host.now(), jitter: host.random() });
}

function perform(phase: Phase, host: QueryHost): Promise<Outcome> | Outcome {
  switch (phase.name) {
    case "call_model":
    case "drop_thinking":
      return host.callModel();
    case "run_tools":
      return host.runTools();
    case "repair":
      return host.repair(phase);
    case "compact":
      return host.compact(phase);
    case "stop":
      return host.checkStop();
    case "close":
      return host.close(phase);
  }
}
