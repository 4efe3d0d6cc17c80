import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type {
  NewRollout,
  RolloutSummary,
  TeamFailure,
  Template,
  TemplateClient,
} from "../../../client/index.ts";
import { counted, forPeople } from "../../format.ts";
import { SHOWN } from "../../limits.ts";
import { useLoading, usePaging } from "../../state/loading.ts";
import { ActionForm } from "../../ui/actions.tsx";
import { Badge, Card, Fold, When } from "../../ui/basics.tsx";
import { Choice, Field } from "../../ui/fields.tsx";
import { Loaded, NEWEST_FIRST, Paged } from "../../ui/loaded.tsx";

const PERCENTS = ["0", "1", "5", "10", "25", "50", "100"];

interface Props {
  client: TemplateClient;
  template: Template;
}

function audienceOf({ percent = 0, tenants = [] }: Omit<NewRollout, "version">): string {
  if (percent === 100) return "all teams";
  const named = tenants.length > 0 && `the teams of ${tenants.join(", ")}`;
  return [percent > 0 && `${percent}% of teams`, named].filter(Boolean).join(" and ") || "no team";
}

export function Rollouts({ client, template }: Props): JSX.Element {
  const rollouts = usePaging(
    "rollouts",
    (page) => client.rollouts.list({ ...page, order: "desc", limit: SHOWN.rows }),
    { isPolled: true },
  );
  return (
    <Card title="Rollouts" aside={<span class="muted">Rolling out an older version is the rollback</span>}>
      <StartRollout key={template.version} client={client} template={template} />
      <Paged from={rollouts} turns={NEWEST_FIRST}>
        {(rows) => rows.map((rollout) => <Progress key={rollout.id} client={client} rollout={rollout} />)}
      </Paged>
    </Card>
  );
}

function StartRollout({ client, template }: Props): JSX.Element {
  const [version, setVersion] = useState(String(template.version));
  const [percent, setPercent] = useState("10");
  const [typedTenants, setTenants] = useState("");
  const tenants = typedTenants.match(/[^\s,]+/g) ?? undefined;
  const rollout = { version: Number(version), percent: Number(percent), tenants };
  return (
    <ActionForm
      needs="admin"
      submit="Roll out"
      confirm={`Move ${audienceOf(rollout)} to version ${version}?`}
      work={() => client.rollouts.start(rollout)}
    >
      <div class="field-row">
        <Choice
          label="Version"
          value={version}
          options={template.versions.map((one) => String(one.version))}
          onChoose={setVersion}
        />
        <Choice
          label="Share of teams"
          value={percent}
          options={PERCENTS}
          name={(share) => `${share}%`}
          onChoose={setPercent}
        />
        <Field
          label="And these tenants"
          placeholder="acme, globex"
          isOptional
          value={typedTenants}
          onInput={setTenants}
        />
      </div>
    </ActionForm>
  );
}

function Progress({ client, rollout }: { client: TemplateClient; rollout: RolloutSummary }): JSX.Element {
  const { id, version, status, total, updated, unchanged, failed_count, created_at } = rollout;
  return (
    <article class="entry">
      <header>
        <strong class="grow">
          Version {version} to {audienceOf(rollout)}
        </strong>
        <Badge status={status} />
      </header>
      {status === "running" && (
        <progress aria-label="Teams done" max={total} value={updated + unchanged + failed_count} />
      )}
      <p class="muted">
        {updated} of {counted(total, "team")} moved{unchanged > 0 && `, ${unchanged} had it already`} ·{" "}
        <When at={created_at} />
      </p>
      {failed_count > 0 && (
        <Fold summary={<span class="kind bad">{counted(failed_count, "team")} failed</span>}>
          <Failed key={failed_count} client={client} id={id} />
        </Fold>
      )}
    </article>
  );
}

function Failed({ client, id }: { client: TemplateClient; id: string }): JSX.Element {
  const rollout = useLoading(() => client.rollouts.get(id));
  return <Loaded from={rollout}>{({ failed }) => <TeamFailures failures={failed} />}</Loaded>;
}

/** The teams that cannot take a version, and why. */
export function TeamFailures({ failures }: { failures: TeamFailure[] }): JSX.Element {
  return (
    <ul>
      {failures.slice(0, SHOWN.rows).map(({ tenant, team, message }) => (
        <li key={`${tenant}/${team}`}>
          <strong>
            {tenant} / {team}:
          </strong>{" "}
          {forPeople(message)}
        </li>
      ))}
      {failures.length > SHOWN.rows && <li class="muted">and {failures.length - SHOWN.rows} more</li>}
    </ul>
  );
}
