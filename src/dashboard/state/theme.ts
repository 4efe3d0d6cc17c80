import { readItem, writeItem } from "./storage.ts";

export const THEMES = ["system", "light", "dark"];

export function savedTheme(): string {
  return THEMES.find((theme) => theme === readItem("localStorage", "theme")) ?? "system";
}

export function applyTheme(theme: string): void {
  document.documentElement.dataset.theme = theme;
  writeItem("localStorage", "theme", theme === "system" ? undefined : theme);
}
