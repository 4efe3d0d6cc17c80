// The dashboard in Chromium. Its suites are run from this one file so that they share a server and a browser.
// To run some, name them: npm test -- test/dashboard -t memory
import "./suites/jobs.ts";
import "./suites/conversation.ts";
import "./suites/clicks.ts";
import "./suites/files.ts";
import "./suites/memory.ts";
import "./suites/teams.ts";
import "./suites/keys.ts";
import "./suites/page.ts";
