-- The record of every task. Only a team's Team object writes it, and a row never goes back a version.
CREATE TABLE tasks (
  team_id TEXT NOT NULL REFERENCES teams (id) ON DELETE CASCADE,
  seq INTEGER NOT NULL,
  id TEXT NOT NULL,
  tenant TEXT NOT NULL,
  thread TEXT NOT NULL,
  job_id TEXT NOT NULL,
  status TEXT NOT NULL,
  version INTEGER NOT NULL,
  record TEXT NOT NULL,
  PRIMARY KEY (team_id, seq)
);
CREATE UNIQUE INDEX tasks_by_id ON tasks (id);
CREATE INDEX tasks_by_job ON tasks (team_id, job_id, seq);
CREATE INDEX tasks_by_thread ON tasks (team_id, thread, seq);
CREATE INDEX tasks_by_status ON tasks (team_id, status, seq);
