import type { Once } from "../records/rpc/workspace.ts";
import { type InLayer, WORKSPACE_LIMITS } from "../records/workspace.ts";
import { NO_LAYER } from "./tree.ts";

export function hasReceipt(storage: DurableObjectStorage, callId: string): boolean {
  return storage.sql.exec("SELECT 1 FROM receipts WHERE call_id = ?", callId).toArray().length > 0;
}

/**
 * Makes a change once for each call id, and gives a repeat the first answer. The receipt is stored in
 * the change's own transaction. A refusal leaves no receipt, as it leaves nothing else.
 */
export function once<Answer>(
  storage: DurableObjectStorage,
  { call_id: callId, layer = NO_LAYER }: Once & InLayer,
  change: () => Answer,
): Answer {
  if (callId === undefined) return storage.transactionSync(change);
  const { sql } = storage;
  const select = "SELECT answer FROM receipts WHERE call_id = ?";
  const [receipt] = sql.exec<{ answer: string }>(select, callId).toArray();
  if (receipt) return JSON.parse(receipt.answer);
  return storage.transactionSync(() => {
    const answer = change();
    const insert = "INSERT INTO receipts (call_id, answer, layer) VALUES (?, ?, ?) RETURNING id";
    const { id } = sql.exec<{ id: number }>(insert, callId, JSON.stringify(answer), layer).one();
    sql.exec("DELETE FROM receipts WHERE id <= ?", id - WORKSPACE_LIMITS.receipts);
    return answer;
  });
}
