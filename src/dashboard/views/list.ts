import type { JSX } from "preact";
import type { Activity } from "../state/activity.ts";
import type { Loading } from "../state/loading.ts";
import { Approvals } from "./approvals.tsx";
import { Cost } from "./cost.tsx";
import { Files } from "./files.tsx";
import { Jobs } from "./jobs.tsx";
import { Members } from "./members.tsx";
import { Memory } from "./memory.tsx";
import { Overview } from "./overview.tsx";
import { Schedules } from "./schedules.tsx";
import { Tasks } from "./tasks.tsx";

export interface ViewProps {
  /** The job, task, member or file that the address names. */
  id?: string;
  activity: Loading<Activity>;
}

interface View {
  name: string;
  title: string;
  View(props: ViewProps): JSX.Element;
  /** Whether `id` picks something within the view, rather than opening another page. */
  picksInPlace?: boolean;
}

const OVERVIEW: View = { name: "overview", title: "Overview", View: Overview };

export const VIEWS: View[] = [
  OVERVIEW,
  { name: "jobs", title: "Jobs", View: Jobs },
  { name: "approvals", title: "Approvals", View: Approvals },
  { name: "tasks", title: "Tasks", View: Tasks, picksInPlace: true },
  { name: "members", title: "Members", View: Members, picksInPlace: true },
  { name: "files", title: "Files", View: Files, picksInPlace: true },
  { name: "memory", title: "Memory", View: Memory },
  { name: "schedules", title: "Schedules", View: Schedules },
  { name: "cost", title: "Cost", View: Cost },
];

export function viewNamed(name: string | undefined): View {
  return VIEWS.find((view) => view.name === name) ?? OVERVIEW;
}
