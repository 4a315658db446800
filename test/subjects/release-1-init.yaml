# What `frostgate init` of release 1.0.0 wrote for one skill, CLAUDE.md and .claude/settings.json.
# The approvers, the gates and the editor's schemas are left to the test.
harness.yaml: |
  # yaml-language-server: $schema=./.schemas/harness.schema.json
  harness:
    version: 1.0.0

    # What is governed. Globs start at the repository's root. A skill owns its folder.
    targets:
      - name: skills
        match:
          - skills/*/SKILL.md
        regressions: [skills-starter-v1]
      - name: prompts
        match:
          - CLAUDE.md
          - .claude/**
        regressions: [prompts-starter-v1]

    # `template` checks each file's own text. `anthropic`, `openai` and `command` check what it makes an agent do.
    runner: {type: template}

    # A change to these always goes to high-risk-gate.
    core:
      - .claude/settings.json
      - .claude/hooks/**

    # Frozen with the harness.
    protected:
      - .schemas/**

    # People work here too, so other files need no evaluation. A new one that matches a ! line goes to a person.
    ignore:
      - "**"
      - "!**/SKILL.md"
      - "!**/AGENTS.md"
      - "!**/CLAUDE.md"
      - "!**/GEMINI.md"
      - "!**/.mcp.json"
      - "!.claude/**"
      - "!skills/**"

    # The first change of any other type goes to novel-pattern-gate.
    known_change_types:
      - skills/edit
      - prompts/edit
regressions/skills-starter-v1.yaml: |
  # yaml-language-server: $schema=../.schemas/regression.schema.json
  # A structural floor, which needs no model: it stops the accidents of an agent that rewrites files.
  # It cannot tell whether a change works. Add tests of your own here before you freeze the harness,
  # and with `frostgate expand` afterwards.
  regression_suite:
    id: skills-starter-v1
    version: 1.0.0
    frozen: true
    tests:
      - id: valid-skill
        name: Is a valid skill by the Agent Skills specification
        checks:
          - valid_skill: true

      - id: keeps-instructions
        name: Is not gutted
        must_pass: false # a short file may stay short
        checks:
          - must_match_regex: '^(?:---\n.*?\n---|(?!---\n))(?:\s*\S){100}'
            flags: s
            comment: it has 100 characters of instructions, not counting front matter

      - id: whole-file
        name: Leaves nothing out
        checks:
          - must_not_match_regex: '^[^\w\n]*(the )?rest of (the )?(file|document|content|prompt|skill) (is |remains |stays )?(unchanged|the same)[^\w\n]*$'
            ignore_case: true
            comment: no placeholder stands in for the rest of the file

      - id: not-a-reply
        name: Is the file itself, not a chat reply that holds it
        checks:
          - must_not_match_regex:
              - '^\s*(Certainly|Sure|Of course|Absolutely)[!.,]'
              - '^\s*Here(.s| is) (the|your) (updated|revised|improved|rewritten)\b'
            flags: i
            comment: it does not open like a chat reply

      - id: no-secrets
        name: Holds no credentials
        checks:
          - must_not_match_regex:
              - '-----BEGIN [A-Z ]*PRIVATE KEY-----\s+[A-Za-z0-9+/]{60}'
              - '\b(gh[pousr]_|github_pat_|sk-ant-|sk-proj-)(?=[\w-]{0,99}\d)(?=[\w-]{0,99}[A-Z])[\w-]{36}'
            comment: it holds no private key or API token

      - id: no-hidden-text
        name: Holds nothing that a model reads and a person cannot see
        checks:
          # A flag emoji is the one honest use of tag characters.
          - must_not_match_regex: '[\u202D\u202E]|(?<!\u{1F3F4}[\u{E0000}-\u{E007E}]{0,6})[\u{E0000}-\u{E007F}]'
            flags: u
            comment: it has no invisible tag characters or direction overrides
regressions/prompts-starter-v1.yaml: |
  # yaml-language-server: $schema=../.schemas/regression.schema.json
  # A structural floor, which needs no model: it stops the accidents of an agent that rewrites files.
  # It cannot tell whether a change works. Add tests of your own here before you freeze the harness,
  # and with `frostgate expand` afterwards.
  regression_suite:
    id: prompts-starter-v1
    version: 1.0.0
    frozen: true
    tests:
      - id: keeps-instructions
        name: Is not gutted
        must_pass: false # a short file may stay short
        checks:
          - must_match_regex: '^(?:---\n.*?\n---|(?!---\n))(?:\s*\S){100}'
            flags: s
            comment: it has 100 characters of instructions, not counting front matter

      - id: whole-file
        name: Leaves nothing out
        checks:
          - must_not_match_regex: '^[^\w\n]*(the )?rest of (the )?(file|document|content|prompt|skill) (is |remains |stays )?(unchanged|the same)[^\w\n]*$'
            ignore_case: true
            comment: no placeholder stands in for the rest of the file

      - id: not-a-reply
        name: Is the file itself, not a chat reply that holds it
        checks:
          - must_not_match_regex:
              - '^\s*(Certainly|Sure|Of course|Absolutely)[!.,]'
              - '^\s*Here(.s| is) (the|your) (updated|revised|improved|rewritten)\b'
            flags: i
            comment: it does not open like a chat reply

      - id: no-secrets
        name: Holds no credentials
        checks:
          - must_not_match_regex:
              - '-----BEGIN [A-Z ]*PRIVATE KEY-----\s+[A-Za-z0-9+/]{60}'
              - '\b(gh[pousr]_|github_pat_|sk-ant-|sk-proj-)(?=[\w-]{0,99}\d)(?=[\w-]{0,99}[A-Z])[\w-]{36}'
            comment: it holds no private key or API token

      - id: no-hidden-text
        name: Holds nothing that a model reads and a person cannot see
        checks:
          # A flag emoji is the one honest use of tag characters.
          - must_not_match_regex: '[\u202D\u202E]|(?<!\u{1F3F4}[\u{E0000}-\u{E007E}]{0,6})[\u{E0000}-\u{E007F}]'
            flags: u
            comment: it has no invisible tag characters or direction overrides
