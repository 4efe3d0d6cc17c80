import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useMemo, useState } from "preact/hooks";
import type { Identity, Kumi } from "../client/index.ts";
import { SHOWN } from "./limits.ts";
import { Shell } from "./shell.tsx";
import { AccountContext } from "./state/account.ts";
import { forgetDrafts } from "./state/drafts.ts";
import { useLoading } from "./state/loading.ts";
import { onNavigate, replaceAddress } from "./state/route.ts";
import {
  connect,
  forgetSession,
  missedSignOut,
  onSignOutElsewhere,
  type Session,
  savedSession,
  saveSession,
  signOutOtherTabs,
  takeLinkedSession,
} from "./state/session.ts";
import { AuthLayout } from "./ui/auth-layout.tsx";
import { Loaded } from "./ui/loaded.tsx";
import { ChooseTenant, SignIn } from "./views/sign-in.tsx";

/** Leaves nothing of the last person in this tab: no key, no draft, and no team in the address. */
function clearTab(): void {
  forgetSession();
  forgetDrafts();
  replaceAddress("#");
}

/** The session with which the page starts: the one in the link, or else the one that was saved. */
function firstSession(): Session | null {
  const linked = takeLinkedSession();
  if (!linked && missedSignOut()) clearTab();
  return linked ?? savedSession();
}

export function App(): JSX.Element {
  const [session, setSession] = useState(firstSession);
  const [notice, setNotice] = useState("");

  const leave = (): void => {
    clearTab();
    setNotice("");
    setSession(null);
  };
  const takeLink = (): void => {
    const linked = takeLinkedSession();
    if (linked) setSession(linked);
  };
  useLayoutEffect(() => onNavigate(takeLink), []);
  useEffect(() => onSignOutElsewhere(leave), []);

  const kumi = useMemo(() => {
    if (!session) return null;
    return connect(session, () => {
      forgetSession(session);
      setNotice("The server does not accept that key. It may have been deleted: enter another.");
      setSession((current) => (current === session ? null : current));
    });
  }, [session]);
  if (!session || !kumi) return <SignIn notice={notice} onSession={setSession} />;

  const switchTenant = (tenant: string): void => {
    saveSession("sessionStorage", { ...session, tenant });
    setSession({ ...session, tenant });
  };
  const signOut = (): void => {
    leave();
    signOutOtherTabs();
  };
  return <SignedIn key={session.key} {...{ kumi, session, switchTenant, signOut }} />;
}

interface SignedInProps {
  kumi: Kumi;
  session: Session;
  switchTenant(tenant: string): void;
  signOut(): void;
}

function SignedIn({ kumi, session, switchTenant, signOut }: SignedInProps): JSX.Element {
  // This is fetched only once, because a key's rights never change.
  const identity = useLoading<Identity>(async (known) => known ?? kumi.me());
  const me = identity.value;
  const tenant = session.tenant ?? me?.tenant;
  const teams = useLoading(
    async () => (tenant ? (await kumi.teams.list({ limit: SHOWN.choices })).data : []),
    { isPolled: true, inputs: [tenant] },
  );
  if (me && tenant) {
    return (
      <AccountContext.Provider value={{ kumi, me, tenant, teams, switchTenant }}>
        <Shell onSignOut={signOut} />
      </AccountContext.Provider>
    );
  }
  if (!me && !identity.error) return <p class="loading">Loading…</p>;
  return (
    <AuthLayout>
      <Loaded from={identity}>{() => <ChooseTenant kumi={kumi} onChoose={switchTenant} />}</Loaded>
      <button type="button" onClick={signOut}>
        Sign out
      </button>
    </AuthLayout>
  );
}
