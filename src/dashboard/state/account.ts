import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { Identity, Kumi, TeamSummary } from "../../client/index.ts";
import type { Loading } from "./loading.ts";

/** Who is signed in, and the tenant that they act as. */
export interface Account {
  kumi: Kumi;
  me: Identity;
  tenant: string;
  teams: Loading<TeamSummary[]>;
  /** Acts as another tenant, which only the admin token may do. */
  switchTenant(tenant: string): void;
}

/** What a control or a view needs of the key: a scope, the whole tenant rather than some teams, or the admin token. */
export type Right = "read" | Identity["scopes"][number] | "tenant" | "admin";

export const AccountContext = createContext<Account | null>(null);

export function useAccount(): Account {
  const account = useContext(AccountContext);
  if (!account) throw new Error("This view needs a key.");
  return account;
}

export function hasRight({ scopes, teams, is_admin }: Identity, right: Right): boolean {
  if (right === "read") return true;
  if (right === "admin") return is_admin;
  if (right === "tenant") return teams === null;
  return scopes.includes(right) || scopes.includes("manage");
}

export function useRight(right: Right): boolean {
  return hasRight(useAccount().me, right);
}
