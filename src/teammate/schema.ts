import { type Migration, PLATFORM_TABLES_V1 } from "../platform/schema.ts";

/** Append only: a released migration is never edited. */
export const TEAMMATE_MIGRATIONS: Migration[] = [
  `${PLATFORM_TABLES_V1}
  CREATE TABLE messages (seq INTEGER PRIMARY KEY, data TEXT NOT NULL);

  CREATE TABLE inbox (
    seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, data TEXT NOT NULL,
    job_id TEXT NOT NULL, follows TEXT, subject_id TEXT, read_at INTEGER
  );
  CREATE INDEX inbox_by_read_at ON inbox (read_at);

  CREATE TABLE runs (seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, data TEXT NOT NULL);`,
];
