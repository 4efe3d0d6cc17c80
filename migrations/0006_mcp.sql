-- What teams know of their MCP servers.

-- A cache: any row can be deleted, and the server is then listed again.
CREATE TABLE mcp_connections (
  team_id TEXT NOT NULL REFERENCES teams (id) ON DELETE CASCADE,
  server TEXT NOT NULL,
  -- Of the URL and credentials. A row with another fingerprint is about another server.
  fingerprint TEXT NOT NULL,
  status TEXT NOT NULL,
  last_error TEXT,
  -- The WWW-Authenticate header of the last refusal, where a sign-in starts.
  challenge TEXT,
  -- Listings that failed in a row.
  failures INTEGER NOT NULL,
  checked_at INTEGER NOT NULL,
  refresh_at INTEGER NOT NULL,
  -- A ServerCatalog as JSON.
  catalog TEXT,
  PRIMARY KEY (team_id, server)
);

CREATE TABLE mcp_grants (
  team_id TEXT NOT NULL REFERENCES teams (id) ON DELETE CASCADE,
  server TEXT NOT NULL,
  -- The tokens, with the URL that they are for. Encrypted, and bound to the team and server.
  sealed TEXT NOT NULL,
  -- New with each set of tokens.
  revision TEXT NOT NULL,
  -- A refresh token may work only once, so one member at a time holds the right to use it.
  locked_until INTEGER NOT NULL DEFAULT 0,
  PRIMARY KEY (team_id, server)
);

-- Sign-ins that have begun. The callback deletes its row, so a state works once.
CREATE TABLE mcp_sign_ins (
  state_hash TEXT PRIMARY KEY NOT NULL,
  team_id TEXT NOT NULL REFERENCES teams (id) ON DELETE CASCADE,
  server TEXT NOT NULL,
  -- The link, the PKCE verifier and the client. Encrypted, and bound to the team and server.
  sealed TEXT NOT NULL,
  expires_at INTEGER NOT NULL
);
CREATE INDEX mcp_sign_ins_by_server ON mcp_sign_ins (team_id, server, expires_at);
