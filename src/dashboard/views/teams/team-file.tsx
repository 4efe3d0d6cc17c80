import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { AppliedTeam, TeamRecord, TeamVersion } from "../../../client/index.ts";
import { SHOWN } from "../../limits.ts";
import { hasCode } from "../../state/api.ts";
import { useDraft } from "../../state/drafts.ts";
import { useLoading, usePaging } from "../../state/loading.ts";
import { linkWith, useChoice } from "../../state/route.ts";
import { useScope } from "../../state/scope.ts";
import { ActionButton, OpenButton } from "../../ui/actions.tsx";
import { Badge, Card, Heading, When } from "../../ui/basics.tsx";
import { Comparison } from "../../ui/comparison.tsx";
import { Loaded, NEWEST_FIRST, Paged } from "../../ui/loaded.tsx";
import { Accepted, toYaml, YamlForm } from "../../ui/yaml-form.tsx";

const staleOn = /^team\./;

/** The file that would make this version. For a team that follows a template, that is only its variables. */
function fileOf({ config, template }: TeamRecord | TeamVersion): string {
  return toYaml(template ? { template: template.name, variables: template.variables } : config);
}

export function TeamFile(): JSX.Element {
  const { team } = useScope();
  const current = useLoading(() => team.get(), { staleOn });
  const [applied, setApplied] = useState<AppliedTeam>();
  const [compared] = useChoice("version");
  return (
    <Loaded from={current}>
      {(record) => (
        <>
          <Heading title="Team file" />
          {applied?.version === record.version && (
            <Accepted title={`Version ${applied.version} is in force`} warnings={applied.warnings} />
          )}
          <div class="columns list-last">
            {compared && Number(compared) !== record.version ? (
              <EarlierVersion version={Number(compared)} current={record} onApplied={setApplied} />
            ) : (
              <CurrentFile current={record} onApplied={setApplied} />
            )}
            <Versions inForce={record.version} chosen={Number(compared) || record.version} />
          </div>
        </>
      )}
    </Loaded>
  );
}

interface Props {
  current: TeamRecord;
  onApplied(applied: AppliedTeam): void;
}

function CurrentFile({ current, onApplied }: Props): JSX.Element {
  const { team } = useScope();
  const draft = useDraft<{ text: string; etag?: string }>("team-file");
  const edit = draft.value;
  const file = fileOf(current);
  const { template } = current;

  const apply = async (text: string, ifMatch?: string): Promise<void> => {
    try {
      onApplied(await team.apply(text, { ifMatch }));
      draft.set();
    } catch (error) {
      if (!hasCode(error, "precondition_failed")) throw error;
      draft.set({ text, etag: (await team.get()).etag ?? undefined });
      throw new Error(
        "Someone changed the team while you were editing. Read the changes below, which now include undoing theirs, and apply again if you mean them.",
      );
    }
  };
  const editButton = !edit && (
    <OpenButton needs="manage" onClick={() => draft.set({ text: file, etag: current.etag ?? undefined })}>
      Edit
    </OpenButton>
  );
  return (
    <Card title={`Version ${current.version}`} aside={editButton}>
      <p class="muted">
        {template
          ? `This team follows version ${template.version} of the template ${template.name}, so only its variables are its own.`
          : "As Kumi stores it: with its defaults filled in, and without comments."}
      </p>
      {edit ? (
        <>
          <YamlForm
            needs="manage"
            label="Team file"
            submit="Apply"
            text={edit.text}
            onInput={(text) => draft.set({ ...edit, text })}
            work={() => apply(edit.text, edit.etag)}
            onCancel={() => draft.set()}
          />
          {edit.text !== file && <Comparison before={["In force", file]} after={["Your edit", edit.text]} />}
        </>
      ) : (
        <div class="text code">{file}</div>
      )}
    </Card>
  );
}

function EarlierVersion({ version, current, onApplied }: Props & { version: number }): JSX.Element {
  const { team } = useScope();
  const [, setCompared] = useChoice("version");
  const earlier = useLoading(() => team.versions.get(version), { inputs: [version] });
  const rollBack = async (): Promise<void> => {
    onApplied(await team.rollback(version, { ifMatch: current.etag ?? undefined }));
    setCompared("");
  };
  const control = (
    <ActionButton
      needs="manage"
      confirm={`Put the file of version ${version} in force again?`}
      work={rollBack}
    >
      Roll back to this
    </ActionButton>
  );
  return (
    <Card title={`Version ${version}`} aside={control}>
      <Loaded from={earlier}>
        {({ config }) => (
          <Comparison
            before={[`Version ${version}`, toYaml(config)]}
            after={[`Version ${current.version}, in force`, toYaml(current.config)]}
          />
        )}
      </Loaded>
    </Card>
  );
}

function Versions({ inForce, chosen }: { inForce: number; chosen: number }): JSX.Element {
  const { team } = useScope();
  const versions = usePaging(
    "versions",
    (page) => team.versions.list({ ...page, order: "desc", limit: SHOWN.rows }),
    { staleOn },
  );
  return (
    <Card title="Versions">
      <Paged from={versions} turns={NEWEST_FIRST}>
        {(rows) => (
          <ul class="rows">
            {rows.map(({ version, applied_by, created_at }) => (
              <li key={version}>
                <a
                  class="row"
                  href={linkWith({ version: version === inForce ? "" : String(version) })}
                  aria-current={version === chosen}
                >
                  <div class="grow">
                    <strong class="line">Version {version}</strong>
                    <span class="line muted">
                      {created_at && <When at={created_at} />} {applied_by && `by ${applied_by}`}
                    </span>
                  </div>
                  {version === inForce && <Badge status="in force" />}
                </a>
              </li>
            ))}
          </ul>
        )}
      </Paged>
    </Card>
  );
}
