CREATE TABLE schedules (
  id TEXT PRIMARY KEY NOT NULL,
  team_id TEXT NOT NULL REFERENCES teams (id) ON DELETE CASCADE,
  tenant TEXT NOT NULL,
  name TEXT NOT NULL,
  -- Who made it: file, api or member. Applying a team file removes only those that a file made.
  source TEXT NOT NULL,
  paused INTEGER NOT NULL,
  -- All that next_run_at follows from. An edit that leaves this alone neither loses nor repeats a firing.
  timing TEXT NOT NULL,
  -- NULL while it is paused, and once a one-off has fired.
  next_run_at INTEGER,
  created_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')),
  definition TEXT NOT NULL,
  UNIQUE (team_id, name)
);
-- Holds all that a tick reads.
CREATE INDEX schedules_by_next_run ON schedules (next_run_at, id, team_id, tenant) WHERE next_run_at IS NOT NULL;
