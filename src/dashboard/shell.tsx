import type { ComponentChildren, JSX } from "preact";
import { useEffect, useErrorBoundary, useLayoutEffect, useRef } from "preact/hooks";
import { Sidebar } from "./sidebar.tsx";
import { hasRight, useAccount } from "./state/account.ts";
import { useActivity } from "./state/activity.ts";
import { linkWith, replaceAddress, useRoute } from "./state/route.ts";
import { ScopeContext, useFeed, useNewScope } from "./state/scope.ts";
import { Empty, type Parent } from "./ui/basics.tsx";
import { Failure } from "./ui/loaded.tsx";
import { viewNamed } from "./views/list.ts";

interface Props {
  onSignOut(): void;
}

/** The page of someone who is signed in. It shows the team that the address names, or else the first. */
export function Shell(props: Props): JSX.Element {
  const account = useAccount();
  const route = useRoute();
  const name = route.team && /^[\w-]+$/.test(route.team) ? route.team : account.teams.value?.[0]?.name;
  // Once it is in the address, the team stays the same however the list of teams changes.
  useLayoutEffect(() => {
    if (name !== undefined && name !== route.team) replaceAddress(linkWith({ team: name }));
  }, [name, route.team]);
  const scope = useNewScope(account, name, route.thread);
  return (
    <ScopeContext.Provider value={scope}>
      <Frame {...props} team={name} />
    </ScopeContext.Provider>
  );
}

function Frame({ team, onSignOut }: Props & { team?: string }): JSX.Element {
  const { me, tenant, teams } = useAccount();
  const route = useRoute();
  const activity = useActivity();
  const view = viewNamed(route.view, team !== undefined);
  const asks = activity.value?.asks.length ?? 0;
  const isChoosingTeam = team === undefined && !teams.value && !teams.error;

  useEffect(() => {
    const names = [view.title, view.about === "team" ? team : tenant, "Kumi"];
    document.title = `${asks > 0 ? `(${asks}) ` : ""}${names.join(" · ")}`;
  }, [asks, view, team, tenant]);

  // As after a page load, the keyboard and a screen reader start at the top of a new view. A picker keeps the focus.
  const main = useRef<HTMLElement>(null);
  const place = isChoosingTeam ? "" : [view.name, view.picksInPlace ? "" : route.id].join("/");
  const lastPlace = useRef(place);
  useLayoutEffect(() => {
    if (lastPlace.current !== "" && lastPlace.current !== place) {
      if (!(document.activeElement instanceof HTMLSelectElement))
        main.current?.focus({ preventScroll: true });
      scrollTo(0, 0);
    }
    lastPlace.current = place;
  }, [place]);

  const content = hasRight(me, view.needs ?? "read") ? (
    <view.View id={route.id} activity={activity} />
  ) : (
    <Empty title="This key cannot open this page">Ask whoever gave you the key for one that can.</Empty>
  );
  return (
    <div class={`shell ${view.name}-view`}>
      <button type="button" class="skip" onClick={() => main.current?.focus()}>
        Skip to content
      </button>
      <Sidebar view={view} activity={activity.value} onSignOut={onSignOut} />
      <main ref={main} tabIndex={-1}>
        {team !== undefined && <ConnectionBanner />}
        {!isChoosingTeam && (
          <ErrorBoundary key={JSON.stringify([tenant, team, route.thread, place])}>{content}</ErrorBoundary>
        )}
      </main>
    </div>
  );
}

function ConnectionBanner(): JSX.Element | null {
  if (useFeed("connection") !== "reconnecting") return null;
  return <p class="banner">The connection was lost, so this may be out of date. Reconnecting…</p>;
}

/** Shows an error in place of a view that throws, so that the rest of the page still works. */
function ErrorBoundary({ children }: Parent): ComponentChildren {
  const [error] = useErrorBoundary(reportError);
  return error ? <Failure error={`This view could not be drawn: ${error}`} /> : children;
}
