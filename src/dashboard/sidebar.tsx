import type { JSX } from "preact";
import { useContext, useState } from "preact/hooks";
import type { Identity } from "../client/index.ts";
import { MAIN_THREAD } from "../records/names.ts";
import { counted, threadName } from "./format.ts";
import { SHOWN } from "./limits.ts";
import { hasRight, useAccount } from "./state/account.ts";
import type { Activity } from "./state/activity.ts";
import { useLoading } from "./state/loading.ts";
import { go, linkTo, replaceAddress } from "./state/route.ts";
import { ScopeContext, useFeed, useScope } from "./state/scope.ts";
import { applyTheme, savedTheme, THEMES } from "./state/theme.ts";
import { Brand } from "./ui/auth-layout.tsx";
import { Badge } from "./ui/basics.tsx";
import { Choice } from "./ui/fields.tsx";
import { VIEWS, type View } from "./views/list.ts";

interface Props {
  view: View;
  activity?: Activity;
  onSignOut(): void;
}

/** On a phone it is a header, and all but its first line is behind a Menu button. */
export function Sidebar({ view, activity, onSignOut }: Props): JSX.Element {
  const { me } = useAccount();
  const scope = useContext(ScopeContext);
  const [isOpen, setOpen] = useState(false);
  const counts = new Map([
    ["approvals", activity?.asks.length],
    ["jobs", activity?.jobs.length],
  ]);
  const countOf = (name: string): JSX.Element | false =>
    !!counts.get(name) && <span class={`count ${name}`}>{counts.get(name)}</span>;
  const linksAbout = (about: View["about"]): JSX.Element[] =>
    VIEWS.filter((one) => one.about === about && hasRight(me, one.needs ?? "read")).map(({ name, title }) => (
      <a
        key={name}
        href={scope?.link(name) ?? linkTo({ view: name })}
        aria-current={name === view.name ? "page" : undefined}
        onClick={() => setOpen(false)}
      >
        {title}
        {countOf(name)}
      </a>
    ));
  return (
    <header class={isOpen ? "sidebar open" : "sidebar"}>
      <div class="masthead">
        <Brand />
        <span class="line muted phone-only">{scope?.team.name}</span>
        {scope && <ConnectionBadge />}
        <button type="button" class="phone-only" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
          Menu {countOf("approvals")}
        </button>
      </div>
      <div class="pickers">
        {me.is_admin && <TenantPicker view={view.name} />}
        {scope && <TeamPickers view={view.name} />}
      </div>
      <nav aria-label="Views">
        {scope && <div>{linksAbout("team")}</div>}
        <div>{linksAbout("tenant")}</div>
      </nav>
      <Settings onSignOut={onSignOut} />
    </header>
  );
}

function ConnectionBadge(): JSX.Element {
  return (
    <span role="status">
      <Badge status={useFeed("connection")} />
    </span>
  );
}

function TenantPicker({ view }: { view: string }): JSX.Element {
  const { kumi, tenant, switchTenant } = useAccount();
  const tenants = useLoading(() => kumi.tenants.list({ limit: SHOWN.choices }), { isPolled: true });
  const choose = (chosen: string): void => {
    switchTenant(chosen);
    replaceAddress(linkTo({ view }));
  };
  const ids = tenants.value?.data.map(({ id }) => id) ?? [];
  return <Choice label="Tenant" value={tenant} options={ids} onChoose={choose} />;
}

function TeamPickers({ view }: { view: string }): JSX.Element {
  const { teams } = useAccount();
  const { team, thread = "" } = useScope();
  const threads = useLoading(() => team.threads.list({ order: "desc", limit: SHOWN.choices }), {
    staleOn: /^job\.created$/,
  });
  const keys = threads.value?.data.map(({ key }) => key) ?? [];
  return (
    <>
      <Choice
        label="Team"
        value={team.name}
        options={teams.value?.map(({ name }) => name) ?? []}
        onChoose={(name) => go(linkTo({ team: name, view }))}
      />
      <Choice
        label="Thread"
        value={thread}
        options={["", MAIN_THREAD, ...keys]}
        name={(key) => (key === "" ? "All threads" : threadName(key))}
        onChoose={(chosen) => go(linkTo({ team: team.name, thread: chosen, view }))}
      />
    </>
  );
}

function rightsInWords({ is_admin, scopes, teams }: Identity): string {
  if (is_admin) return "Admin token";
  const may = scopes.includes("manage") ? "manage" : ["read", ...scopes].join(", ");
  return `May ${may}${teams ? `, in ${counted(teams.length, "team")}` : ""}`;
}

function Settings({ onSignOut }: Pick<Props, "onSignOut">): JSX.Element {
  const { me, tenant } = useAccount();
  const [theme, setTheme] = useState(savedTheme);
  const choose = (chosen: string): void => {
    applyTheme(chosen);
    setTheme(chosen);
  };
  return (
    <section class="settings" aria-label="Signed in">
      <p title={`The key ${me.name}, of the tenant ${tenant}`}>
        <span class="line">
          <strong>{me.name}</strong> in {tenant}
        </span>
        <span class="line muted">{rightsInWords(me)}</span>
      </p>
      <div class="title">
        <Choice label="Theme" value={theme} options={THEMES} onChoose={choose} />
        <button type="button" onClick={onSignOut}>
          Sign out
        </button>
      </div>
    </section>
  );
}
