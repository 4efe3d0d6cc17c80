# What the scripted model does when no Anthropic key is set. The sample asks through the API, and
# takes the same path as a mention: only the reply and the buttons are not posted to Slack.

members:
  lead:
    - when: { type: job, match: "access to (?<system>analytics|billing)" }
      steps:
        - call: read_file
          with: { path: handbook.md }
        - call: grant_access
          with: { system: "{{system}}", user: U0000000001, days: 7, intent: A week is within the handbook }
        - say: I have asked an approver for a week of {{system}}.
        - wait: { type: notification }
        - say: "The outcome for {{system}}: {{reply}}"

services:
  - { method: POST, url: "https://access.example.com/systems/*/grants", body: { granted: true } }
  - { url: "https://slack.com/api/*", body: { ok: true, ts: "1.0" } }

sample:
  prompt: Could I have access to analytics for a week?
  secrets: { ACCESS_TOKEN: not-a-token, SLACK_BOT_TOKEN: not-a-bot-token, SLACK_SIGNING_SECRET: not-a-secret }
  decisions: [{ approve: true }]
  expect:
    result: ['"granted":true']
    events: [request.approved]
    requests: ['POST .*/systems/analytics/grants .*"days":7']
