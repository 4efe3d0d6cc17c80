import type { JSX } from "preact";
import { SHOWN } from "../../limits.ts";
import { hasRight, useAccount } from "../../state/account.ts";
import { useDraft } from "../../state/drafts.ts";
import { usePaging } from "../../state/loading.ts";
import { go, linkTo } from "../../state/route.ts";
import { OpenButton } from "../../ui/actions.tsx";
import { Card, Empty, Heading, When } from "../../ui/basics.tsx";
import { Field } from "../../ui/fields.tsx";
import { Paged } from "../../ui/loaded.tsx";
import { YamlForm } from "../../ui/yaml-form.tsx";
import { EXAMPLES } from "./examples.ts";

interface NewTeam {
  example: string;
  name: string;
  file: string;
}

const startFrom = ({ name, file }: (typeof EXAMPLES)[number]): NewTeam => ({ example: name, name, file });

export function Teams(): JSX.Element {
  const { kumi, me, tenant } = useAccount();
  const teams = usePaging("teams", (page) => kumi.teams.list({ ...page, limit: SHOWN.rows }), {
    isPolled: true,
  });
  const draft = useDraft<NewTeam>("new-team");
  const mayCreate = hasRight(me, "manage") && hasRight(me, "tenant");
  const isFirst = mayCreate && teams.value?.length === 0 && !teams.previous;
  const planned = draft.value ?? (isFirst ? startFrom(EXAMPLES[0]) : undefined);
  const empty = <Empty title="No team yet">This key cannot make one. Ask whoever gave it to you.</Empty>;
  return (
    <>
      <Heading title="Teams">
        {mayCreate && !planned && (
          <OpenButton needs="manage" onClick={() => draft.set(startFrom(EXAMPLES[0]))}>
            New team
          </OpenButton>
        )}
      </Heading>
      {planned && <CreateTeam planned={planned} isFirst={isFirst} onChange={draft.set} />}
      {!isFirst && (
        <Card title={`In ${tenant}`}>
          <Paged from={teams} empty={empty}>
            {(rows) => (
              <ul class="rows">
                {rows.map(({ name, version, created_at }) => (
                  <li key={name}>
                    <a class="row" href={linkTo({ team: name })}>
                      <strong class="grow">{name}</strong>
                      <span class="muted">
                        version {version} · made <When at={created_at} />
                      </span>
                    </a>
                  </li>
                ))}
              </ul>
            )}
          </Paged>
        </Card>
      )}
    </>
  );
}

interface CreateProps {
  planned: NewTeam;
  isFirst: boolean;
  onChange(planned?: NewTeam): void;
}

function CreateTeam({ planned, isFirst, onChange }: CreateProps): JSX.Element {
  const { kumi } = useAccount();
  const create = async (): Promise<void> => {
    const team = kumi.team(planned.name.trim());
    // A dry run finds out whether the name is taken, since applying would replace that team's file.
    const { version } = await team.apply(planned.file, { dry_run: true });
    if (version > 0) throw new Error(`There is already a team named ${team.name}. Choose another name.`);
    const { name } = await team.apply(planned.file);
    onChange();
    go(linkTo({ team: name }));
  };
  const choose = (example: (typeof EXAMPLES)[number]): void =>
    onChange({ ...startFrom(example), ...(planned.name !== planned.example && { name: planned.name }) });
  return (
    <Card title={isFirst ? "Make your first team" : "New team"}>
      <YamlForm
        needs="manage"
        label="Team file"
        submit="Create team"
        text={planned.file}
        onInput={(file) => onChange({ ...planned, file })}
        work={create}
        onCancel={isFirst ? undefined : () => onChange()}
      >
        <fieldset class="examples">
          <legend>Start from an example</legend>
          {EXAMPLES.map((example) => (
            <label key={example.name}>
              <input
                type="radio"
                name="example"
                checked={example.name === planned.example}
                onChange={() => choose(example)}
              />
              <strong>{example.name}</strong>
              <span class="muted">{example.about}</span>
            </label>
          ))}
        </fieldset>
        <Field label="Name" value={planned.name} onInput={(name) => onChange({ ...planned, name })} />
      </YamlForm>
    </Card>
  );
}
