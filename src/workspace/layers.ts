import { type Layer, WORKSPACE_LIMITS } from "../records/workspace.ts";
import { Refusal } from "../util/errors.ts";
import { LayerTree } from "./layer-tree.ts";
import { NO_LAYER, Tree } from "./tree.ts";

/** Creates and erases threads' layers. Every row that a thread leaves in a workspace carries its layer's number. */

/** The main worktree as a call sees it: the team's own, or a thread's. A layer begins when it is first used. */
export function mainTree(storage: DurableObjectStorage, layer: Layer = NO_LAYER): Tree {
  if (layer === NO_LAYER) return new Tree(storage);
  const { sql } = storage;
  const select = "SELECT id FROM trees WHERE layer = ? AND purpose = 'layer'";
  const [known] = sql.exec<{ id: number }>(select, layer).toArray();
  if (known) return new LayerTree(storage, known.id, layer);
  if (sql.exec("SELECT 1 FROM erased_layers WHERE layer = ?", layer).toArray().length > 0)
    throw new Refusal("not_found", "The thread has been deleted, and its files with it.");
  const insert = "INSERT INTO trees (purpose, layer) VALUES ('layer', ?) RETURNING id";
  return new LayerTree(storage, sql.exec<{ id: number }>(insert, layer).one().id, layer);
}

/** Removes a layer's files, worktrees and snapshots, and every record that names its paths. Returns its trees. */
export function eraseLayer(storage: DurableObjectStorage, layer: Layer): Tree[] {
  const { sql } = storage;
  const ofLayer = "SELECT id FROM trees WHERE layer = ?";
  return storage.transactionSync(() => {
    const trees = sql
      .exec<{ id: number }>(ofLayer, layer)
      .toArray()
      .map(({ id }) => new Tree(storage, id));
    if (trees.length > 0) {
      sql.exec(`DELETE FROM holds WHERE holder IN (SELECT id FROM leases WHERE tree IN (${ofLayer}))`, layer);
      for (const table of ["leases", "changed_paths"])
        sql.exec(`DELETE FROM ${table} WHERE tree IN (${ofLayer})`, layer);
      for (const table of ["worktrees", "reads", "receipts"])
        sql.exec(`DELETE FROM ${table} WHERE layer = ?`, layer);
      for (const tree of trees) tree.drop();
    }
    sql.exec("INSERT OR IGNORE INTO erased_layers (layer) VALUES (?)", layer);
    sql.exec(
      "DELETE FROM erased_layers WHERE id <= (SELECT max(id) FROM erased_layers) - ?",
      WORKSPACE_LIMITS.erasedLayers,
    );
    return trees;
  });
}
