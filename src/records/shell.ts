/** The commands of the workspace's shell, apart from bash's own builtins, `git` and `js`. */
export const SHELL_COMMANDS = `
  alias awk base64 basename bash cat chmod clear column comm cp cut date diff dirname du echo egrep env expand
  expr false fgrep file find fold grep gunzip gzip head help history hostname html-to-markdown join jq ln ls md5sum
  mkdir mktemp mv nl od paste printenv printf pwd readlink rev rg rm rmdir sed seq sh sha1sum sha256sum sleep sort
  split stat strings tac tail tee time timeout touch tr tree true unalias unexpand uniq wc which whoami xargs yes zcat
`
  .trim()
  .split(/\s+/);

/** What the shell's `git` can do. */
export const GIT_COMMANDS = [
  "clone",
  "init",
  "status",
  "diff",
  "log",
  "show",
  "add",
  "rm",
  "mv",
  "commit",
  "stash",
  "branch",
  "tag",
  "checkout",
  "switch",
  "restore",
  "reset",
  "merge",
  "fetch",
  "pull",
  "push",
  "remote",
  "config",
  "ls-files",
  "rev-parse",
] as const;
