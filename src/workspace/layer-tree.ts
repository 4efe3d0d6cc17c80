import { ancestorsOf, joinPath, parentOf } from "../util/paths.ts";
import { COLUMNS, DIRECTORY, type Entry, MAIN_TREE, type Selection, Tree, type Version } from "./tree.ts";

/**
 * Besides files, links and directories, a layer has two kinds of row. A `whiteout` hides what the team has at its
 * path. An `opaque` directory shows only the layer's own entries, where a plain one shows the team's as well.
 */
type Kind = Version["kind"] | "whiteout" | "opaque";
type Row = Omit<Entry, "kind"> & { id: number; tree: number; kind: Kind };

/** Captures the folder of the repository that a path within `.git` belongs to. */
const REPOSITORY = /^(?:(.*?)\/)??\.git(?:\/|$)/;

/**
 * One thread's files: the team's, with the thread's changes on top, as in an overlay filesystem. Only the changes
 * are stored, and nothing here writes to the team's tree. Each row's parent has a row in the layer too.
 */
export class LayerTree extends Tree {
  readonly #team = new Tree(this.storage);

  override get(path: string): Entry | null {
    if (path === "") return super.get(path);
    const [row] = this.#rows("path = ?2", path).slice(-1);
    if (!row || row.kind === "whiteout") return null;
    return row.tree === this.id || !this.#isCovered(path) ? entryOf(row) : null;
  }

  protected override select(selection: Selection, directory: string): Entry[] {
    return this.#visible(selection, directory).map(entryOf);
  }

  protected override everything(): [condition: string, value: string] {
    return byIds(this.#visible("path > ?2", ""));
  }

  protected override write(path: string, version: Version, mtime: number): void {
    this.#prepareChange(path);
    // A directory that takes the place of something else starts empty, whatever the team has put there since.
    const isOpaque = version.kind === "directory" && (this.#ownKind(path) ?? "directory") !== "directory";
    this.writeRow(path, isOpaque ? { ...version, kind: "opaque" } : version, mtime, this.get(path)?.created);
  }

  protected override delete(path: string): void {
    if (!this.get(path)) return;
    this.#prepareChange(path);
    this.storage.sql.exec(`DELETE FROM entries WHERE tree = ?1 AND ${Tree.under(path)}`, this.id, path);
    if (this.#team.get(path)) this.writeRow(path, { ...DIRECTORY, kind: "whiteout" }, Date.now());
    else super.delete(path);
  }

  #prepareChange(path: string): void {
    const repository = REPOSITORY.exec(path);
    if (repository) this.#detachRepository(repository[1] ?? "");
    this.#copyDirectory(parentOf(path));
  }

  /** Gives the layer rows for one of the team's directories and those above it, so that they outlast the team's. */
  #copyDirectory(path: string): void {
    if (path === "" || this.#ownKind(path)) return;
    this.#copyDirectory(parentOf(path));
    const entry = this.#team.get(path);
    this.writeRow(path, entry ?? DIRECTORY, entry?.mtime ?? Date.now());
  }

  /**
   * Makes one of the team's repositories the layer's own, with its working files, before its history is changed.
   * git cannot work with an index from one commit and refs or files from a later one.
   */
  #detachRepository(folder: string): void {
    const gitFolder = joinPath(folder, ".git");
    if (!this.#team.get(gitFolder) || this.#isCovered(gitFolder)) return;
    this.#copyDirectory(folder);
    const [condition, ids] = byIds(this.#visible(Tree.under(folder), folder));
    this.storage.sql.exec(
      `INSERT OR IGNORE INTO entries (tree, parent, ${COLUMNS})
       SELECT ?2, parent, ${COLUMNS} FROM entries WHERE ${condition} ORDER BY id`,
      ids,
      this.id,
    );
    const entry = this.get(folder) ?? DIRECTORY;
    this.writeRow(folder, { ...entry, kind: "opaque" }, Date.now());
  }

  /** The rows that show among a directory's children or descendants, parents first. */
  #visible(selection: Selection, directory: string): Row[] {
    const rows = new Map(this.#rows(selection, directory).map((row) => [row.path, row]));
    const isSeeThrough = !this.#isCovered(joinPath(directory, "*"));
    const seeThrough = new Set(isSeeThrough ? [directory] : []);
    return [...rows.values()].filter(({ tree, path, kind }) => {
      const isUncovered = seeThrough.has(parentOf(path));
      if (isUncovered && kind === "directory") seeThrough.add(path);
      // An opaque root is a row whose path and parent are both "".
      return path !== "" && kind !== "whiteout" && (isUncovered || tree === this.id);
    });
  }

  /** The rows of both trees by path. Where both have a path, the layer's row comes last. */
  #rows(condition: string, path: string): Row[] {
    const query = `SELECT id, tree, ${COLUMNS} FROM entries
      WHERE tree IN (${MAIN_TREE}, ?1) AND ${condition} ORDER BY path, tree`;
    return this.storage.sql.exec<Row>(query, this.id, path).toArray();
  }

  /** Whether the layer has anything but a plain directory above a path, which hides the team's entry there. */
  #isCovered(path: string): boolean {
    const query = `SELECT 1 FROM entries
      WHERE tree = ? AND path IN (SELECT value FROM json_each(?)) AND kind != 'directory' LIMIT 1`;
    return (
      this.storage.sql.exec(query, this.id, JSON.stringify(["", ...ancestorsOf(path)])).toArray().length > 0
    );
  }

  #ownKind(path: string): Kind | undefined {
    const query = "SELECT kind FROM entries WHERE tree = ? AND path = ?";
    return this.storage.sql.exec<{ kind: Kind }>(query, this.id, path).toArray()[0]?.kind;
  }
}

function entryOf({ path, kind, hash, size, mode, mtime, created }: Row): Entry {
  return {
    path,
    kind: kind === "file" || kind === "link" ? kind : "directory",
    hash,
    size,
    mode,
    mtime,
    created,
  };
}

function byIds(rows: Row[]): [condition: string, value: string] {
  return ["id IN (SELECT value FROM json_each(?1))", JSON.stringify(rows.map(({ id }) => id))];
}
