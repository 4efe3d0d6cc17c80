# yaml-language-server: $schema=../../team.schema.json
#
# A developer fixes a bug in a worktree, and a tester runs the tests on the merged result.
# The project in files/ has one failing test. Its tests also run with `node --test`.

instructions: |
  The workspace holds a small JavaScript project. Run its tests with
  `js test/split.test.js`, and report only results that you have seen.

members:
  - name: lead
    role: maintainer
    instructions: |
      For a bug, create two tasks. The first is for developer, with the test command as its
      check. The second is for tester, and depends on the first. Reply with both results.

  - name: developer
    role: developer
    instructions: |
      Work in a worktree. See the test fail, fix its cause, see it pass, and merge.
      Then complete your task.

  - name: tester
    role: tester
    instructions: Run the tests in the background, and complete your task with the count that they print.
    tools: [read_file, bash, runtime_task]

permissions:
  rules:
    # Nobody can make the tests pass by changing them: a rule on writing binds every tool, the shell too.
    - { tool: write_file, path: /test/, behavior: deny }

limits:
  job_usd: 2
