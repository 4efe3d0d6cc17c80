# yaml-language-server: $schema=../../team.schema.json
#
# A lead and two teammates write a shop's weekly report from the files in files/.
# Every key is optional, and `kumi check` tells you of any mistake.

model: claude-sonnet-5-6

# Shown to every member.
instructions: |
  You work for a small tea shop. Work out each figure with a tool, from the files
  in the workspace, and never estimate one.

members:
  # Jobs go to the lead, unless they name another member.
  - name: lead
    role: editor of the weekly report
    instructions: |
      "The sample job" is the weekly report. For it, give orders.csv to sales and
      tickets.csv to support. When both have reported, write their findings to
      report.md, and reply with the same findings.

  - name: sales
    role: sales analyst
    instructions: Report the number of paid orders, their revenue, and the product that earned most.
    # Without `tools`, a member has them all. Mail and the task board always stay.
    tools: [read_file, bash]

  - name: support
    role: support analyst
    instructions: Report the number of tickets, how many are open, and the commonest topic.
    tools: [read_file, bash]

# Code enforces these, whatever a model says. `ask` would hold the call for your approval.
permissions:
  rules:
    - { tool: bash, content: "rm *", behavior: deny }

# A job stops when it has cost this many dollars.
limits:
  job_usd: 1
