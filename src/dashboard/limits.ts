/** However much a team has done, the page draws only this much of it at once. */
export const SHOWN = {
  /** Rows of a list, before Previous and Next. */
  rows: 50,
  /** Steps of a timeline. With more, the marks in a lane run together. */
  steps: 80,
  /** Messages of a transcript, each of which may hold many blocks. */
  messages: 30,
  /** Tasks in a graph. The layout runs on the page's only thread. */
  tasks: 100,
  /** Arrows in a graph, likewise. A task's details list all of its dependencies. */
  edges: 200,
  /** Requests, jobs and waits under "Waiting on", which must not push the rest off the screen. */
  waits: 5,
  /** Jobs on the overview. */
  recentJobs: 8,
  /** Teams or threads in a menu. The address can name any other. */
  choices: 200,
  /** Of a text, before "Show all". */
  characters: 3000,
  /** Of a one-line summary. The style cuts it further to fit. */
  lineCharacters: 200,
  /** The end of what a member is writing now. */
  liveCharacters: 4000,
  /** A larger file is only offered for download. */
  textFileBytes: 500_000,
  /** Days of cost. */
  days: 30,
} as const;

/** Events of one job that are held in memory. Past this, the oldest are dropped. */
export const EVENTS_KEPT = 20_000;

/** The most that the API gives in one page. */
export const FULL_PAGE = 1000;

export const PACE = {
  /** However busy the team is, a view rests this long between loads. */
  reloadMs: 300,
  /** Before a load that failed for a passing reason is tried again. */
  retryMs: 3000,
  /** How long sending a job rides out a lost connection before it says so. */
  sendMs: 8000,
  /** Between updates of "3 min ago". */
  clockMs: 10_000,
} as const;
