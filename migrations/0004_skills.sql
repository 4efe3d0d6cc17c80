-- Skills and plugins, which are stored alike. An upload is written over several batches and is
-- invisible until one last batch points a bundle at it, so a replacement is all or nothing.

CREATE TABLE uploads (
  id TEXT PRIMARY KEY NOT NULL,
  tenant TEXT NOT NULL REFERENCES tenants (id) ON DELETE CASCADE,
  -- Set when a bundle is pointed at it. Until then it may still be being written.
  is_complete INTEGER NOT NULL DEFAULT 0,
  created_at TEXT NOT NULL
);
CREATE INDEX uploads_by_tenant ON uploads (tenant);

-- The bytes of all of an upload's files, end to end.
CREATE TABLE upload_chunks (
  upload_id TEXT NOT NULL REFERENCES uploads (id) ON DELETE CASCADE,
  start INTEGER NOT NULL,
  -- D1 would return a BLOB as an array of numbers.
  base64 TEXT NOT NULL,
  PRIMARY KEY (upload_id, start)
);

CREATE TABLE upload_files (
  upload_id TEXT NOT NULL REFERENCES uploads (id) ON DELETE CASCADE,
  path TEXT NOT NULL,
  start INTEGER NOT NULL,
  size INTEGER NOT NULL,
  PRIMARY KEY (upload_id, path)
) WITHOUT ROWID;

-- What each SKILL.md says of itself, so that a prompt is built without reading a file.
CREATE TABLE upload_skills (
  upload_id TEXT NOT NULL REFERENCES uploads (id) ON DELETE CASCADE,
  name TEXT NOT NULL,
  folder TEXT NOT NULL,
  declared_name TEXT NOT NULL,
  description TEXT NOT NULL,
  on_request INTEGER NOT NULL,
  PRIMARY KEY (upload_id, name)
);

CREATE TABLE bundles (
  tenant TEXT NOT NULL REFERENCES tenants (id) ON DELETE CASCADE,
  kind TEXT NOT NULL,
  name TEXT NOT NULL,
  upload_id TEXT NOT NULL UNIQUE REFERENCES uploads (id) ON DELETE CASCADE,
  -- JSON: what was read from its files, in a shape that depends on the kind.
  details TEXT NOT NULL,
  size INTEGER NOT NULL,
  created_at TEXT NOT NULL,
  updated_at TEXT NOT NULL,
  PRIMARY KEY (tenant, kind, name)
);
