-- Long-term memory. A shelf holds the memories of one scope and owner, such as one user's in one team.

CREATE TABLE memories (
  -- Never given twice, so that a member can tell a forgotten memory from a new one.
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  tenant TEXT NOT NULL REFERENCES tenants (id) ON DELETE CASCADE,
  -- NULL for the tenant's own.
  team_id TEXT REFERENCES teams (id) ON DELETE CASCADE,
  shelf TEXT NOT NULL,
  scope TEXT NOT NULL,
  member TEXT,
  user TEXT,
  key TEXT NOT NULL,
  -- The key and value as they are searched: see foldText.
  folded TEXT NOT NULL,
  version INTEGER NOT NULL DEFAULT 1,
  source TEXT NOT NULL,
  job_id TEXT,
  created_at TEXT NOT NULL,
  updated_at TEXT NOT NULL,
  reason TEXT NOT NULL,
  value TEXT NOT NULL,
  UNIQUE (shelf, key)
);
CREATE INDEX memories_by_age ON memories (shelf, updated_at);
CREATE INDEX memories_by_team ON memories (team_id);
CREATE INDEX memories_by_tenant ON memories (tenant, team_id);

-- The search index, as a plain table: D1 cannot export a database that has an FTS5 table.
CREATE TABLE memory_terms (
  memory_id INTEGER NOT NULL REFERENCES memories (id) ON DELETE CASCADE,
  term TEXT NOT NULL,
  shelf TEXT NOT NULL,
  PRIMARY KEY (memory_id, term)
) WITHOUT ROWID;
CREATE INDEX memory_terms_by_term ON memory_terms (shelf, term, memory_id);

-- Saves that wait for a person. A decided one keeps no text, and stays a while to refuse a second decision.
CREATE TABLE memory_candidates (
  id TEXT PRIMARY KEY NOT NULL,
  team_id TEXT NOT NULL REFERENCES teams (id) ON DELETE CASCADE,
  status TEXT NOT NULL DEFAULT 'pending',
  -- JSON: a MemoryWriteCandidate.
  record TEXT,
  decided_at TEXT
);
CREATE INDEX memory_candidates_by_team ON memory_candidates (team_id, status);
