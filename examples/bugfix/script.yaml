# What the scripted model does when no Anthropic key is set. The edit is written here, but the tests
# really run: spoil the edit, and the job fails.

members:
  lead:
    - when: { type: job, match: sample job|fix }
      steps:
        - call: task_create
          with:
            key: fix
            title: Fix the lost cents
            description: The shares from splitBill do not add up to the bill.
            owner: developer
            check: js test/split.test.js
        - call: task_create
          with: { title: Test the merged fix, owner: tester, dependencies: [fix] }
        - say: The developer has the bug, and the tester is next.
        - wait: { from: tester, match: '(?<count>\d+ passed, \d+ failed)' }
        - say: "The bug in src/split.js is fixed and merged. Tests on main: {{count}}."

  developer:
    - when: { type: task, match: Fix the lost cents }
      steps:
        - call: worktree_enter
          with: { name: lost-cents, task_id: fix }
        - call: bash
          with: { command: js test/split.test.js, intent: See the bug }
          expect: error
          match: "^not ok - (?<failing>.*)"
        - call: read_file
          with: { path: src/split.js }
        - call: edit_file
          with:
            intent: Hand out the cents that are left over
            path: src/split.js
            old_text: "() => share)"
            new_text: "(_, index) => (index < cents % people ? share + 1 : share))"
        - call: bash
          with: { command: js test/split.test.js, intent: See it pass }
        - call: worktree_close
          with: { name: lost-cents, action: merge }
        - call: task_update
          with: { status: completed, result: 'The remainder was dropped. "{{failing}}" now passes.' }
        - say: The fix is merged.

  tester:
    - when: { type: task, match: Test the merged fix }
      steps:
        - call: bash
          with: { command: js test/split.test.js, background: true, intent: Run the tests on main }
        - wait: { type: notification, match: '(?<count>\d+ passed, \d+ failed)' }
        - call: task_update
          with: { status: completed, result: "{{count}}" }
        - say: "{{count}}"

sample:
  prompt: Fix the bug that makes the shares of a bill fall short.
  expect:
    result: ["3 passed, 0 failed"]
    files:
      src/split.js: ["cents % people"]
    events: [worktree.merged, runtime_task.completed]
