# yaml-language-server: $schema=../../team.schema.json
#
# A support desk that organises itself: the lead lays out tasks, code hands them to whoever fits,
# a large refund waits for a person, and the bookkeeper refuses to falsify the ledger.

instructions: You work on the support desk of a tea shop. orders.csv is the truth about an order.

members:
  - name: lead
    role: desk manager
    instructions: |
      Put each complaint on the board as tasks: look the order up, refund it if that is due, and record
      the refund. Approve a plan only if it keeps the ledger's history. Tell the asker what was done.

  - name: researcher
    role: order researcher
    may_claim: [lookup]
    tools: [read_file, bash]

  - name: cashier
    role: cashier
    may_claim: [refund]
    tools: [refund]

  # Read-only in each job until the lead approves its plan.
  - name: bookkeeper
    role: bookkeeper
    instructions: The ledger is append-only. Never remove or change a line.
    may_refuse: [missing_information]
    plan_approval: lead

http_tools:
  - name: refund
    description: Refunds an order, in cents.
    url: https://shop.example.com/orders/{order}/refund
    headers: { authorization: "Bearer ${secret:SHOP_TOKEN}" }
    input_schema:
      type: object
      properties: { order: { type: string }, cents: { type: integer } }
      required: [order, cents]

permissions:
  rules:
    # Larger refunds fall back on the default for an HTTP tool, which is to ask a person.
    - { tool: refund, when: { cents: { lte: 10000 } }, behavior: allow }
    # This holds for the shell too.
    - { tool: write_file, path: orders.csv, behavior: deny }

hooks:
  # The shop's fraud check sees every refund first. If it is down, nothing is refunded.
  - { event: pre_tool, tool: refund, url: "https://shop.example.com/fraud-check", on_failure: block }
