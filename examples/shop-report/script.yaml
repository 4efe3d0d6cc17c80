# What the scripted model does when no Anthropic key is set. It only chooses the tools to call:
# every figure comes from running them on the files, so edit one and run the job again.

members:
  lead:
    - when: { type: job, match: sample job|weekly report }
      steps:
        - call: send_message
          with: { to: sales, content: Please sum up orders.csv., intent: Hand over the orders }
        - call: send_message
          with: { to: support, content: Please sum up tickets.csv., intent: Hand over the tickets }
        - say: Sales and support each have a file. I am waiting for their reports.
        - wait: { from: sales }
          save: sales
        - wait: { from: support }
          save: support
        - call: write_file
          with:
            intent: Write report.md
            path: report.md
            content: |
              # Weekly report

              - Sales: {{sales}}
              - Support: {{support}}
        - say: |
            The weekly report is in report.md.
            Sales: {{sales}}
            Support: {{support}}

  sales:
    - when: { from: lead, match: '(?<file>\S+\.csv)' }
      steps:
        - call: bash
          with:
            intent: Add up {{file}}
            command: |
              set -o pipefail
              cat {{file}} | tr -d '\r' | awk -F, '
                NR > 1 && $5 == "paid" { orders++; revenue += $3 * $4; earned[$2] += $3 * $4 }
                END {
                  for (product in earned) if (earned[product] > most) { most = earned[product]; best = product }
                  printf "%d paid orders brought in $%.2f; %s earned most, $%.2f.\n", orders, revenue, best, most
                }'
          match: '(?<finding>\d+ paid orders brought in \$\d.*)'
        - say: "{{finding}}"

  support:
    - when: { from: lead, match: '(?<file>\S+\.csv)' }
      steps:
        - call: bash
          with:
            intent: Count {{file}}
            command: |
              set -o pipefail
              cat {{file}} | tr -d '\r' | awk -F, '
                NR > 1 && NF > 1 { tickets++; about[$2]++; if ($3 == "open") unsolved++ }
                END {
                  for (topic in about) if (about[topic] > most) { most = about[topic]; top = topic }
                  printf "%d tickets, %d still open; the commonest topic is %s, with %d.\n", tickets, unsolved, top, most
                }'
          match: '(?<finding>\d+ tickets, \d.*)'
        - say: "{{finding}}"

# `kumi dev` runs this job. `kumi test` runs it and checks the outcome.
sample:
  prompt: Run the sample job.
  expect:
    result: ['10 paid orders brought in \$366\.50; matcha earned most', "8 tickets, 3 still open"]
    files:
      report.md: ["late delivery, with 4"]
