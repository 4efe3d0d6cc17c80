import { oneLine, plural } from "../../util/text.ts";
import { dollars, printable, table } from "../output.ts";
import type { SharedBudget } from "./budget.ts";
import type { Run } from "./run.ts";
import { mean, type PairCounts, pairedInterval } from "./statistics.ts";

const REASON_CHARACTERS = 300;

/** How the team under test did beside the baseline, over the pairs in which both runs were judged. */
export interface Comparison extends PairCounts {
  /** Of the pass rates, from -1 to 1, with its 95% interval. */
  difference: number;
  interval: [low: number, high: number];
  verdict: "better" | "worse" | "no_clear_difference";
  /** The mean cost of a run. */
  usd: { team: number; baseline: number };
}

export interface Report {
  /** Whether every run of the team under test passed. */
  passed: boolean;
  /** Whether the budget ran out before every run was judged. */
  is_partial: boolean;
  spent_usd: number;
  budget_usd: number;
  runs: Run[];
  comparison: Comparison | null;
}

const isJudged = ({ status }: Run): boolean => status === "passed" || status === "failed";
const hasPassed = ({ status }: Run): boolean => status === "passed";

export function reportOf(runs: Run[], { spent, limit }: Pick<SharedBudget, "spent" | "limit">): Report {
  return {
    passed: runs.every((run) => run.is_baseline || hasPassed(run)),
    is_partial: runs.some(({ status }) => status === "skipped"),
    spent_usd: spent,
    budget_usd: limit,
    runs,
    comparison: runs.some(({ is_baseline }) => is_baseline) ? compare(runs) : null,
  };
}

function compare(runs: Run[]): Comparison {
  const byTry = Map.groupBy(runs.filter(isJudged), (run) => `${run.repeat}/${run.case}`);
  const pairs = [...byTry.values()].flatMap((both) => {
    const [team, baseline] = [both.find((run) => !run.is_baseline), both.find((run) => run.is_baseline)];
    return team && baseline ? [{ team, baseline }] : [];
  });
  const counts = {
    pairs: pairs.length,
    wins: pairs.filter(({ team, baseline }) => hasPassed(team) && !hasPassed(baseline)).length,
    losses: pairs.filter(({ team, baseline }) => !hasPassed(team) && hasPassed(baseline)).length,
  };
  const interval = pairedInterval(counts);
  const [low, high] = interval;
  const clear = low > 0 ? "better" : "worse";
  return {
    ...counts,
    difference: (counts.wins - counts.losses) / Math.max(1, counts.pairs),
    interval,
    verdict: low > 0 || high < 0 ? clear : "no_clear_difference",
    usd: {
      team: mean(pairs.map(({ team }) => team.usd)),
      baseline: mean(pairs.map(({ baseline }) => baseline.usd)),
    },
  };
}

export function nameOf(run: Run, { comparison, runs }: Pick<Report, "comparison" | "runs">): string {
  const isRepeated = runs.some(({ repeat }) => repeat > 1);
  return [run.case, comparison && `on ${run.team_file}`, isRepeated && `(run ${run.repeat})`]
    .filter(Boolean)
    .join(" ");
}

function summaryTable({ runs, comparison }: Report): string {
  const groups = Map.groupBy(runs, (run) => `${run.is_baseline}/${run.case}`);
  const rows = [...groups.values()].map((group) => {
    const judged = group.filter(isJudged);
    const others = (["error", "skipped"] as const).flatMap((status) => {
      const { length } = group.filter((run) => run.status === status);
      return length === 0 ? [] : [status === "error" ? plural(length, "error") : `${length} skipped`];
    });
    const average = (field: "usd" | "model_calls" | "seconds", format: (value: number) => string): string =>
      judged.length === 0 ? "-" : format(mean(judged.map((run) => run[field])));
    return [
      group[0]?.case ?? "",
      ...(comparison ? [group[0]?.team_file ?? ""] : []),
      [`${judged.filter(hasPassed).length}/${judged.length}`, ...others].join(", "),
      average("usd", dollars),
      average("model_calls", (calls) => calls.toFixed(1)),
      average("seconds", (seconds) => seconds.toFixed(1)),
    ];
  });
  return table(["CASE", ...(comparison ? ["TEAM"] : []), "PASSED", "DOLLARS", "CALLS", "SECONDS"], rows, "");
}

/** A paragraph for each run that failed or met an error. */
function describeFailures(report: Report): string[] {
  const unpassed = report.runs.filter(({ status }) => status === "failed" || status === "error");
  return unpassed.map((run) =>
    [
      `${nameOf(run, report)} ${run.status === "failed" ? "failed" : "met an error, which is no verdict on the team"}:`,
      ...run.reasons.map((reason) => `  ${oneLine(reason, REASON_CHARACTERS)}`),
      `  To see it: kumi eval --open ${JSON.stringify(run.state)}`,
    ].join("\n"),
  );
}

/** A paragraph that lists the outside calls that no case answered, if there were any. */
function describeRefusals({ runs }: Report): string[] {
  const lines = runs.flatMap((run) =>
    run.refused.map((call) => `  ${run.case}: ${oneLine(call, REASON_CHARACTERS)}`),
  );
  const heading =
    "These outside calls were refused, and not sent. To answer one, add it to the case's services:";
  return lines.length === 0 ? [] : [[heading, ...new Set(lines)].join("\n")];
}

function points(rate: number): string {
  const rounded = Math.round(rate * 100);
  return rounded > 0 ? `+${rounded}` : String(rounded);
}

function comparisonText(
  { pairs, difference, interval: [low, high], verdict, usd }: Comparison,
  runs: Run[],
): string {
  const [team, baseline] = [false, true].map((is) => runs.find((run) => run.is_baseline === is)?.team_file);
  if (pairs === 0) return `${team} cannot be compared with ${baseline}: no case has a verdict on both.`;
  const heading =
    verdict === "no_clear_difference"
      ? `There is no clear difference between ${team} and ${baseline}.`
      : `${team} is ${verdict} than ${baseline} on these cases.`;
  const advice = verdict === "no_clear_difference" ? " More cases, or --repeat, narrow that." : "";
  return [
    heading,
    `  Pass rate: ${points(difference)} points over ${plural(pairs, "pair")} of runs (95% interval: ${points(low)} to ${points(high)}).${advice}`,
    `  Cost: ${dollars(usd.team)} a run, against ${dollars(usd.baseline)}.`,
  ].join("\n");
}

export function reportText(report: Report): string {
  const { runs, comparison, is_partial, spent_usd, budget_usd } = report;
  const own = runs.filter(({ is_baseline }) => !is_baseline);
  const skipped = runs.filter(({ status }) => status === "skipped").length;
  const partial = `PARTIAL: the budget of ${dollars(budget_usd)} ran out, so ${skipped} of ${plural(runs.length, "run")} got no verdict. Raise --budget.`;
  const paragraphs = [
    summaryTable(report),
    ...describeFailures(report),
    ...describeRefusals(report),
    ...(comparison ? [comparisonText(comparison, runs)] : []),
    ...(is_partial ? [partial] : []),
    `${own.filter(hasPassed).length} of ${plural(own.length, "run")} passed${comparison ? ", not counting the baseline's" : ""}. The eval cost ${dollars(spent_usd)}.`,
  ];
  return printable(paragraphs.join("\n\n"));
}
