import type { JSX } from "preact";
import { listAll, type Usage, type UsageTotal } from "../../client/index.ts";
import { dollars } from "../../client/wording.ts";
import { DAY } from "../../util/limits.ts";
import { cacheHitRate, compactNumber } from "../format.ts";
import { PACE, SHOWN } from "../limits.ts";
import { useAccount } from "../state/account.ts";
import { useLoading } from "../state/loading.ts";
import { useScope } from "../state/scope.ts";
import { Card, type Column, Empty, Facts, Table } from "../ui/basics.tsx";
import { Loaded } from "../ui/loaded.tsx";

/** UTC days, as the API counts them, ending today. */
function recentDays(): string[] {
  const first = Date.now() - (SHOWN.days - 1) * DAY;
  return Array.from({ length: SHOWN.days }, (_, day) =>
    new Date(first + day * DAY).toISOString().slice(0, 10),
  );
}

function total(rows: Usage[]): Usage {
  const sum = (field: keyof Usage): number => rows.reduce((soFar, row) => soFar + row[field], 0);
  return {
    model_calls: sum("model_calls"),
    input_tokens: sum("input_tokens"),
    output_tokens: sum("output_tokens"),
    cache_read_tokens: sum("cache_read_tokens"),
    cache_write_tokens: sum("cache_write_tokens"),
    usd: sum("usd"),
  };
}

function totalsBy(group: "day" | "model", rows: UsageTotal[]): Map<string, Usage> {
  const groups = Map.groupBy(rows, (row) => row[group] ?? "");
  return new Map([...groups].map(([name, own]) => [name, total(own)]));
}

export function Cost(): JSX.Element {
  const { kumi } = useAccount();
  const { team } = useScope();
  const load = async (): Promise<UsageTotal[]> => {
    const query = { from: recentDays()[0], group_by: "day,team,model" };
    const rows = await listAll((page) => kumi.usage({ ...page, ...query }));
    return rows.filter((row) => row.team === team.name);
  };
  // Reading usage wakes the tenant's other teams, so it rests longer than other views do.
  const usage = useLoading(load, { staleOn: /^model\.completed$/, restMs: PACE.pollMs });
  return (
    <>
      <h1>Cost</h1>
      <Loaded from={usage}>
        {(rows) =>
          rows.length > 0 ? (
            <Spending rows={rows} />
          ) : (
            <Card title="Cost by day">
              <Empty title="Nothing spent">This team has made no model call in {SHOWN.days} days.</Empty>
            </Card>
          )
        }
      </Loaded>
    </>
  );
}

function Spending({ rows }: { rows: UsageTotal[] }): JSX.Element {
  const days = recentDays();
  const byDay = totalsBy("day", rows);
  const spentOn = (day = ""): number => byDay.get(day)?.usd ?? 0;
  const most = Math.max(...days.map((day) => spentOn(day)));
  const all = total(rows);
  return (
    <>
      <div class="totals">
        <Facts
          of={{
            Today: dollars(spentOn(days.at(-1))),
            [`Last ${SHOWN.days} days`]: dollars(all.usd),
            "Model calls": compactNumber(all.model_calls),
            "Cache hit rate": cacheHitRate(all),
          }}
        />
      </div>
      <Card title="Cost by day" aside={<span class="muted">All threads, UTC days</span>}>
        <div class="bars" role="img" aria-label="A bar for each day. The table below has the figures.">
          <span class="top">{dollars(most)}</span>
          {days.map((day) => (
            <div key={day} title={`${day}: ${dollars(spentOn(day))}`}>
              <div class="bar" style={{ height: `${most > 0 ? (100 * spentOn(day)) / most : 0}%` }} />
            </div>
          ))}
        </div>
        <div class="title muted">
          <span>{days[0]}</span>
          <span>today</span>
        </div>
        <UsageTable heading="Day" totals={[...byDay].toSorted(([a], [b]) => b.localeCompare(a))} />
      </Card>
      <Card title="Cost by model" aside={<span class="muted">All threads, last {SHOWN.days} days</span>}>
        <UsageTable heading="Model" totals={[...totalsBy("model", rows)]} />
      </Card>
    </>
  );
}

const COLUMNS: Column<Usage>[] = [
  ["Cost", (usage) => dollars(usage.usd)],
  ["Cache hits", cacheHitRate],
  ["Calls", (usage) => compactNumber(usage.model_calls)],
  ["Input", (usage) => compactNumber(usage.input_tokens)],
  ["Cache read", (usage) => compactNumber(usage.cache_read_tokens)],
  ["Cache write", (usage) => compactNumber(usage.cache_write_tokens)],
  ["Output", (usage) => compactNumber(usage.output_tokens)],
];

function UsageTable({ heading, totals }: { heading: string; totals: [string, Usage][] }): JSX.Element {
  const rows = totals.map(([name, usage]) => ({ name, ...usage }));
  return (
    <Table<Usage & { name: string }> columns={[[heading, ({ name }) => name], ...COLUMNS]} rows={rows} />
  );
}
