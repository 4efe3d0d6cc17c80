import { keep, recall } from "./storage.ts";

export const THEMES = ["system", "light", "dark"];

export function savedTheme(): string {
  return THEMES.find((theme) => theme === recall("localStorage", "theme")) ?? "system";
}

export function applyTheme(theme: string): void {
  document.documentElement.dataset.theme = theme;
  keep("localStorage", "theme", theme === "system" ? undefined : theme);
}
