export const TRIGGER_TABLES_V1 = "SELECT 1;";
