/** However much a team has done, the page draws only this much of it at once. */
export const SHOWN = {
  /** Rows of a list, before Previous and Next. */
  rows: 50,
  /** Steps of a timeline. With more, the marks in a lane run together. */
  steps: 80,
  /** Messages of a transcript, each of which may hold many blocks. */
  messages: 30,
  /** Jobs of a conversation. Each reads its own events. */
  exchanges: 10,
  /** Memory candidates. Each reads the memory that it would replace. */
  candidates: 10,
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
  /** Characters of a text, before "Show all". */
  characters: 3000,
  /** Characters of Markdown, before "Show all". Most reports fit. */
  markdownCharacters: 20_000,
  /** Fields of a tool's input. With more, it is shown as one JSON text, which costs one element. */
  fields: 30,
  /** Unchanged lines on each side of a change in a comparison. */
  contextLines: 3,
  /** Characters of a one-line summary. CSS cuts it further to fit. */
  lineCharacters: 200,
  /** The last characters of what a member is writing now, or a command is printing. */
  liveCharacters: 4000,
  /** Bytes of a text file's preview. A larger file is only offered for download. */
  textFileBytes: 500_000,
  /** The same for a picture. */
  pictureBytes: 20_000_000,
  /** Days of cost. */
  days: 30,
} as const;

/** Events of one job that are held in memory. Past this, the oldest are dropped. */
export const EVENTS_KEPT = 20_000;

/** Files of one folder, with those below it, that are read to sort and search them. */
export const FILES_READ = 10_000;

/** Files in one upload. A dropped folder may hold a whole project's dependencies. */
export const FILES_UPLOADED = 500;

/** Longer Markdown is shown as plain text, since it is parsed on the page's only thread. */
export const MARKDOWN_CHARACTERS = 200_000;

/**
 * The most `*` and `_` in a paragraph that is still parsed as Markdown. Pairing them takes quadratic time, and
 * ten thousand would stop the page for seconds.
 */
export const EMPHASIS_MARKS = 200;

/** Comparing two very different files takes quadratic time, so it gives up after this long. */
export const DIFF_MS = 1000;

/** How long the page waits, and how often it acts by itself. */
export const PACE = {
  /** The least time between two loads of one value, however busy the team is. */
  reloadMs: 300,
  /** The wait before a load that failed with a transient error is tried again. */
  retryMs: 3000,
  /** The time between loads of what no event announces, while the tab is in view. */
  pollMs: 5000,
  /** A slow load is polled less often, so that it takes at most this share of the time. */
  pollShare: 0.05,
  /** How long a button ignores presses after it has appeared, moved or acted: about a person's reaction time. */
  steadyMs: 600,
  /** How long a row that was settled keeps its place in a list. */
  lingerMs: 10_000,
  /** How long sending a message is retried through a lost connection, before the error is shown. */
  sendMs: 8000,
  /** The time between updates of "3 min ago". */
  clockMs: 10_000,
} as const;
