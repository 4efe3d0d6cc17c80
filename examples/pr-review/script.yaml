# What the scripted model does when no Anthropic key is set. `services` stands in for GitHub.

members:
  lead:
    - when: { type: job, match: 'pull request (?<number>\d+)' }
      steps:
        - call: read_diff
          with: { number: "{{number | json}}" }
          match: '^\+\+\+ b/(?<file>\S+)[\s\S]*^\+\s*(?<line>console\.log.*)'
        - say: "`{{file}}` logs a card number: remove `{{line}}`"

services:
  - method: GET
    url: https://api.github.com/repos/acme/shop/pulls/*
    body: |
      --- a/src/pay.js
      +++ b/src/pay.js
      @@ -1,3 +1,4 @@
       export function pay(card, cents) {
      +  console.log(card.number);
         return gateway.charge(card, cents);
       }
  - { method: POST, url: "https://api.github.com/repos/acme/shop/issues/*/comments", status: 201 }

sample:
  webhook:
    name: github
    event: pull_request
    body: { action: opened, number: 17, pull_request: { title: Debug payments, draft: false } }
  secrets: { GITHUB_TOKEN: not-a-token, GITHUB_WEBHOOK_SECRET: not-a-secret }
  expect:
    result: ["console.log\\(card.number\\)"]
    requests: ["POST .*/issues/17/comments .*src/pay.js"]
