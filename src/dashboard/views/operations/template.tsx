import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { PublishedTemplate, Template, TemplateClient, TemplateVersion } from "../../../client/index.ts";
import { dollars } from "../../../client/wording.ts";
import { SECOND } from "../../../util/limits.ts";
import { duration } from "../../format.ts";
import { useAccount } from "../../state/account.ts";
import { useDraft } from "../../state/drafts.ts";
import { useLoading } from "../../state/loading.ts";
import { linkWith, useChoice } from "../../state/route.ts";
import { ActionButton } from "../../ui/actions.tsx";
import { Card, type Column, Heading, Table, When } from "../../ui/basics.tsx";
import { Comparison } from "../../ui/comparison.tsx";
import { Choice } from "../../ui/fields.tsx";
import { Loaded } from "../../ui/loaded.tsx";
import { Accepted, toYaml, YamlForm } from "../../ui/yaml-form.tsx";
import { Rollouts, TeamFailures } from "./rollouts.tsx";

const COLUMNS: Column<Template["versions"][number]>[] = [
  ["Version", ({ version }) => version],
  ["Teams", ({ teams }) => teams],
  ["Completed", ({ jobs }) => jobs.completed],
  ["Incomplete", ({ jobs }) => jobs.incomplete],
  ["Failed", ({ jobs }) => jobs.failed],
  ["Cancelled", ({ jobs }) => jobs.cancelled],
  ["Cost a job", ({ usd_per_job }) => (usd_per_job === null ? "–" : dollars(usd_per_job))],
  [
    "Time a job",
    ({ seconds_per_job }) => (seconds_per_job === null ? "–" : duration(seconds_per_job * SECOND)),
  ],
  ["Published", ({ created_at }) => <When at={created_at} />],
];

function fileOf({ variables, config }: TemplateVersion): string {
  return toYaml({ variables, ...config });
}

export function TemplatePage({ name }: { name: string }): JSX.Element {
  const client = useAccount().kumi.template(name);
  const template = useLoading(() => client.get(), { isPolled: true });
  const draft = useDraft<string>(`template/${name}`);
  const [published, setPublished] = useState<PublishedTemplate>();
  const file = draft.value;
  const publish = async (text: string): Promise<void> => {
    setPublished(await client.publish(text));
    draft.set();
  };
  return (
    <>
      <a class="back" href={linkWith({ id: "", from: "", to: "" })}>
        ← Templates
      </a>
      <Loaded from={template}>
        {(value) => (
          <>
            <Heading title={name}>
              {file === undefined && (
                <ActionButton
                  needs="admin"
                  work={async () => draft.set(fileOf(await client.version(value.version)))}
                >
                  New version
                </ActionButton>
              )}
            </Heading>
            {file !== undefined && (
              <Card
                title="New version"
                aside={<span class="muted">It reaches no team until it is rolled out</span>}
              >
                <YamlForm
                  needs="admin"
                  label="Template file"
                  submit="Publish"
                  text={file}
                  onInput={draft.set}
                  work={() => publish(file)}
                  onCancel={() => draft.set()}
                />
              </Card>
            )}
            {published && (
              <Accepted title={`Version ${published.version} is published`} warnings={published.warnings}>
                {published.misfits.length > 0 && <TeamFailures failures={published.misfits} />}
              </Accepted>
            )}
            <Card
              title="Versions"
              aside={<span class="muted">New teams get version {value.current_version}</span>}
            >
              <Table columns={COLUMNS} rows={value.versions.toSorted((a, b) => b.version - a.version)} />
            </Card>
            <Differences client={client} template={value} />
            <Rollouts client={client} template={value} />
          </>
        )}
      </Loaded>
    </>
  );
}

/** Compares the newest version with the one before it, unless the address names others. */
function Differences({ client, template }: { client: TemplateClient; template: Template }): JSX.Element {
  const [chosenFrom, setFrom] = useChoice("from");
  const [chosenTo, setTo] = useChoice("to");
  const from = chosenFrom || String(Math.max(1, template.version - 1));
  const to = chosenTo || String(template.version);
  const files = useLoading(
    async () => ({
      before: fileOf(await client.version(Number(from))),
      after: fileOf(await client.version(Number(to))),
    }),
    { inputs: [from, to] },
  );
  const options = template.versions.map(({ version }) => String(version));
  const choices = options.length > 1 && (
    <div class="buttons">
      <Choice label="Compare version" value={from} options={options} onChoose={setFrom} />
      <Choice label="with version" value={to} options={options} onChoose={setTo} />
    </div>
  );
  return (
    <Card title="File" aside={choices}>
      <Loaded from={files}>
        {({ before, after }) =>
          from === to ? (
            <div class="text code">{after}</div>
          ) : (
            <Comparison before={[`Version ${from}`, before]} after={[`Version ${to}`, after]} />
          )
        }
      </Loaded>
    </Card>
  );
}
