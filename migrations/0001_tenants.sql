-- Tenants and what they own. A table that belongs to a tenant or a team references it with
-- ON DELETE CASCADE, through an index, so that deleting one row erases the rest. In every table, a time
-- is ISO text if the column is TEXT, and epoch milliseconds if it is INTEGER.

CREATE TABLE tenants (
  id TEXT PRIMARY KEY NOT NULL,
  name TEXT,
  monthly_usd REAL,
  -- Set while its teams are being erased, which can take several requests. It then takes no new work.
  deleting INTEGER NOT NULL DEFAULT 0,
  created_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ'))
);

CREATE TABLE keys (
  id TEXT PRIMARY KEY NOT NULL,
  tenant TEXT NOT NULL REFERENCES tenants (id) ON DELETE CASCADE,
  name TEXT NOT NULL,
  -- SHA-256. A key is 200 random bits, so a slow hash would add nothing.
  hash TEXT NOT NULL UNIQUE,
  -- JSON lists. NULL teams means every team.
  scopes TEXT NOT NULL,
  teams TEXT,
  created_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ'))
);
CREATE INDEX keys_by_tenant ON keys (tenant);

CREATE TABLE secrets (
  tenant TEXT NOT NULL REFERENCES tenants (id) ON DELETE CASCADE,
  name TEXT NOT NULL,
  -- Encrypted, and bound to the tenant and name.
  value TEXT NOT NULL,
  created_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')),
  updated_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')),
  PRIMARY KEY (tenant, name)
);

CREATE TABLE teams (
  id TEXT PRIMARY KEY NOT NULL,
  tenant TEXT NOT NULL REFERENCES tenants (id) ON DELETE CASCADE,
  name TEXT NOT NULL,
  -- A copy of the Team object's config version, for lists. 0 until the first file is applied.
  version INTEGER NOT NULL DEFAULT 0,
  created_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')),
  UNIQUE (tenant, name)
);

-- The tool calls that have changed a memory or a schedule, so that one which runs again after a crash
-- changes nothing.
CREATE TABLE operations (
  team_id TEXT NOT NULL REFERENCES teams (id) ON DELETE CASCADE,
  id TEXT NOT NULL,
  applied_at INTEGER NOT NULL,
  -- What the call was answered, if a repeat could not work that out again.
  answer TEXT,
  PRIMARY KEY (team_id, id)
) WITHOUT ROWID;
CREATE INDEX operations_by_age ON operations (team_id, applied_at);

-- No reference to teams: usage outlives its team, so that deleting one resets no cap.
CREATE TABLE usage (
  tenant TEXT NOT NULL REFERENCES tenants (id) ON DELETE CASCADE,
  day TEXT NOT NULL,
  team_id TEXT NOT NULL,
  model TEXT NOT NULL,
  team TEXT NOT NULL,
  model_calls INTEGER NOT NULL,
  input_tokens INTEGER NOT NULL,
  output_tokens INTEGER NOT NULL,
  cache_read_tokens INTEGER NOT NULL,
  cache_write_tokens INTEGER NOT NULL,
  usd REAL NOT NULL,
  PRIMARY KEY (tenant, day, team_id, model)
) WITHOUT ROWID;

-- Queue messages that failed every retry. One that names no team has NULL for it.
CREATE TABLE dead_letters (
  id TEXT PRIMARY KEY NOT NULL,
  type TEXT,
  tenant TEXT,
  team_id TEXT REFERENCES teams (id) ON DELETE CASCADE,
  -- The job whose words a notification holds.
  job_id TEXT,
  body TEXT NOT NULL,
  created_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ'))
);
CREATE INDEX dead_letters_by_team ON dead_letters (team_id, job_id);
