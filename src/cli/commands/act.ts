import type { Command } from "commander";
import type { Kumi, TeamClient } from "../../client/index.ts";
import { chooseTeam, withServer } from "../connection.ts";
import { show } from "../output.ts";
import { flagsOf } from "./define.ts";

/** What to print with --json, and without. */
export type Shown = [value: unknown, text: string];

/** Gets a client, then the command's arguments, then its own flags. */
type Work<Args extends unknown[]> = (kumi: Kumi, ...args: Args) => Promise<Shown>;

function actingAs(role: "tenant" | "admin") {
  return <Args extends unknown[]>(work: Work<Args>) =>
    function (this: Command, ...args: Args): Promise<void> {
      const flags = flagsOf(this);
      return withServer(flags, async (connection) => {
        const kumi = role === "admin" ? connection.admin() : connection.kumi();
        show(flags, ...(await work(kumi, ...args)));
      });
    };
}

/** These wrap a function of a client as a command's action: they find or start a server, and print the result. */
export const asTenant = actingAs("tenant");
export const asAdmin = actingAs("admin");

/** The same, for a command about one team. */
export function onTeam<Args extends unknown[]>(work: (team: TeamClient, ...args: Args) => Promise<Shown>) {
  return function (this: Command, ...args: Args): Promise<void> {
    const flags = flagsOf(this);
    return withServer(flags, async (connection) => {
      show(flags, ...(await work(await chooseTeam(connection, flags), ...args)));
    });
  };
}

export function deleted(what: string): Shown {
  return [{ deleted: what }, `Deleted ${what}.`];
}
