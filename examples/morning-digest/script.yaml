# What the scripted model does when no Anthropic key is set. The digest comes from files/incidents.csv.

members:
  lead:
    - when: { type: task, match: morning digest }
      steps:
        - call: bash
          with:
            intent: Find the open incidents
            command: |
              awk -F, '$3 == "open" { printf "- **%s** %s (%s)\n", $2, $5, $4 }' incidents.csv | sort
          match: '(?<incidents>(?:^- .*\n?)+)'
        - call: task_update
          with: { status: completed, result: The digest is written. }
        - say: |
            Open incidents this morning:
            {{incidents}}

services:
  - { url: "https://slack.com/api/*", body: { ok: true, ts: "1.0" } }

sample:
  schedule: digest
  secrets: { SLACK_BOT_TOKEN: not-a-token, SLACK_SIGNING_SECRET: not-a-secret }
  expect:
    result: ["Checkout fails on older phones", "Suggestions are a day old"]
    events: [schedule.fired, task.completed]
    requests: ["chat.postMessage .*C0123456789.*Checkout fails"]
