# Frostgate: evaluates every open pull request with the base's harness, and sets the commit status
# "frostgate". Only the base is checked out. A pull request's files are read as data.
name: Frostgate

on:
  # Unlike pull_request, this runs the default branch's copy of this file, not the proposal's.
  # In a public repository, allow it under Settings, Actions, Policies.
  pull_request_target:
    types: [opened, reopened, synchronize, edited, labeled]
    branches: [main]
  push:
    branches: [main]
  # An approval or a time-out makes no event, so these pick them up: frostgate-hourly.yml, a run by
  # hand, or a comment that starts with /frostgate, as an approver's answer does.
  workflow_dispatch:
  issue_comment:
    types: [created]

permissions: {}

env:
  BASE: main
  HARNESS: .
  SOURCE: .github/frostgate.tar

jobs:
  evaluate:
    if: github.event_name != 'issue_comment' || (github.event.issue.pull_request && startsWith(github.event.comment.body, '/frostgate'))
    runs-on: ubuntu-latest
    # Holds the secrets. Limit it to the base branch, so that no other branch's workflow gets them.
    environment: frostgate
    permissions:
      contents: write # the archive's branch
      pull-requests: write
      statuses: write
    # A run that is cancelled counts as a failed try. Each run does every pull request, so nothing
    # is lost when GitHub drops one that was only waiting.
    concurrency:
      group: frostgate
      cancel-in-progress: false
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: refs/heads/${{ env.BASE }}
          fetch-depth: 0
          persist-credentials: false

      - uses: actions/setup-node@820762786026740c76f36085b0efc47a31fe5020 # v7.0.0
        with:
          node-version: 22
          package-manager-cache: false

      - name: Install Frostgate
        # From the raw blob and outside the checkout, whose .gitattributes and .npmrc are not frozen.
        run: |
          mkdir "$RUNNER_TEMP/frostgate"
          if [[ $SOURCE != git+* ]]; then
            git cat-file blob "HEAD:$SOURCE" > "$RUNNER_TEMP/frostgate.tgz"
            SOURCE=$RUNNER_TEMP/frostgate.tgz
          fi
          cd "$RUNNER_TEMP/frostgate"
          npm install --prefix . --no-audit --no-fund --omit=optional "$SOURCE"
          echo "$PWD/node_modules/.bin" >> "$GITHUB_PATH"

      - name: Install the sandbox and the agents that the harness uses
        env:
          CLAUDE_CODE: "@anthropic-ai/claude-code@2.1.358"
          CODEX: "@openai/codex@0.177.3"
        run: |
          # The next step reports a harness that is invalid.
          harness=$(frostgate validate --base "$BASE" --harness "$HARNESS" --format json) || exit 0
          if jq -e .sandbox <<< "$harness" > /dev/null && ! bwrap --unshare-all --ro-bind / / true 2> /dev/null; then
            sudo apt-get update
            sudo apt-get install --yes bubblewrap
            # From Ubuntu 24.04 on, AppArmor denies it user namespaces. This machine is thrown away.
            sudo sysctl --ignore --write kernel.apparmor_restrict_unprivileged_userns=0
          fi
          readarray -t agents < <(jq -r '[.targets[].runner | {"claude-code": env.CLAUDE_CODE, codex: env.CODEX}[.] // empty] | unique[]' <<< "$harness")
          ((${#agents[@]} > 0)) || exit 0
          mkdir "$RUNNER_TEMP/agents"
          cd "$RUNNER_TEMP/agents"
          npm install --prefix . --no-audit --no-fund "${agents[@]}"
          echo "$PWD/node_modules/.bin" >> "$GITHUB_PATH"

      - name: Evaluate the open pull requests
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          RUN_URL: ${{ github.server_url }}/${{ github.repository }}/actions/runs/${{ github.run_id }}
          PIN: ${{ vars.FROSTGATE_PIN }}
          SANDBOXED: ${{ vars.FROSTGATE_COMMAND_IS_SANDBOXED }}
          RECORDER_KEY: ${{ secrets.FROSTGATE_RECORDER_KEY }}
          FROSTGATE_WEBHOOK_URL: ${{ secrets.FROSTGATE_WEBHOOK_URL }}
          # A runner with another api_key_env needs a line like these.
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          # git asks gh for the token, so it is written to no file.
          GIT_CONFIG_COUNT: 1
          GIT_CONFIG_KEY_0: credential.helper
          GIT_CONFIG_VALUE_0: "!gh auth git-credential"
        run: |
          umask 077
          work=$(mktemp -d)
          trap 'rm -rf "$work"' EXIT
          if [[ -n $RECORDER_KEY ]]; then
            export FROSTGATE_RECORDER_KEY=$work/recorder
            printf '%s\n' "$RECORDER_KEY" | tr -d '\r' > "$FROSTGATE_RECORDER_KEY"
          fi
          unset RECORDER_KEY
          # Nothing that a proposal makes this print is a command to the runner.
          echo "::stop-commands::$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')"
          flags=(--base "$BASE" --harness "$HARNESS" ${PIN:+--pin "$PIN"})

          # Outside the sandbox, a proposal's scripts run as this user, who can read every secret.
          refusal=
          if ! harness=$(frostgate validate "${flags[@]}" --format json); then
            refusal="The harness on $BASE is invalid: $(jq -r '.problems[0].message // .message' <<< "$harness")"
          elif [[ $SANDBOXED != true ]] &&
            ! jq -e 'all(.targets[]; .sandboxed or (.runner | IN("command", "claude-code", "codex") | not))' <<< "$harness" > /dev/null; then
            refusal="The harness has a runner outside the sandbox, and FROSTGATE_COMMAND_IS_SANDBOXED is not true."
          fi

          # Prints the result as JSON, and exits with the verdict.
          evaluate() {
            local number=$1 head=$2 author=$3 may_spend=$4 paid=()
            [[ $may_spend != true ]] || paid=(--all)
            if [[ -n $refusal ]]; then
              jq -n --arg message "$refusal" '{$message}'
              return 2
            fi
            git fetch --quiet --no-tags origin "refs/pull/$number/head" || return 2
            frostgate evaluate "${flags[@]}" "${paid[@]}" --head "$head" --proposer "$author" --id "pr-$number" --format json
          }

          gate() {
            local number=$1 head=$2 code=0 state summary posted comment
            evaluate "$@" > "$work/result.json" || code=$?
            : > "$work/answers.md"
            if ((code == 3)) && jq -e '.logins != []' <<< "$harness" > /dev/null; then
              frostgate comments "$(jq -r .id "$work/result.json")" --pull "$number" "${flags[@]}" --format markdown > "$work/answers.md" ||
                echo "The comments could not be read. See the log of this run, and comment /frostgate to try again." >> "$work/answers.md"
              code=0
              evaluate "$@" > "$work/result.json" || code=$?
            fi
            case "$code $(jq -r 'select(.stale | not) | .verdict' "$work/result.json")" in
              "0 ACCEPT") state=success ;;
              "1 REJECT") state=failure ;;
              "3 PENDING_HUMAN_REVIEW") state=pending ;;
              *) state=error ;;
            esac
            summary=$(jq -rs '.[0] | if .verdict then "\(.id), \(.decisions | length) decided: \(.reason)"
              else .message // "There was no answer." end | gsub("[^ -~]"; "?") | .[:140] | sub(" +$"; "")' "$work/result.json")
            echo "#$number: $state: $summary"

            posted=$(gh api "repos/$GH_REPO/commits/$head/status?per_page=100" |
              jq -r '.statuses[] | select(.context == "frostgate") | "\(.state) \(.description)"')
            if [[ $posted != "$state $summary" ]]; then
              gh api --silent "repos/$GH_REPO/statuses/$head" \
                -f context=frostgate -f state="$state" -f description="$summary" -f target_url="$RUN_URL"
            elif [[ ! -s $work/answers.md ]]; then
              return 0
            fi

            if [[ $state == error ]]; then
              jq -rs '.[0] | "Frostgate gave no verdict.\n", (.message // "See the log of its run.", .hint // empty | "    " + gsub("\\s"; " "))' "$work/result.json"
            else
              frostgate status "$(jq -r .id "$work/result.json")" "${flags[@]}" --format markdown || (($? == code))
            fi > "$work/report.md"
            # A comment holds 65,536 characters.
            jq -Rs --rawfile answers "$work/answers.md" '{body: ("<!-- frostgate -->\n" + .[:30000] + if length > 30000 then "\n\n(Cut short. `frostgate show` has the rest.)" else "" end + "\n" + $answers)}' \
              "$work/report.md" > "$work/comment.json"
            comment=$(gh api --paginate "repos/$GH_REPO/issues/$number/comments" |
              jq -rs 'first(.[][] | select(.user.login == "github-actions[bot]" and (.body | startswith("<!-- frostgate -->"))) | .id)')
            if [[ -n $comment ]]; then
              gh api --silent --method PATCH "repos/$GH_REPO/issues/comments/$comment" --input "$work/comment.json"
            elif [[ $state != success ]] || jq -e 'any(.changes[]; .zone != "ignored")' "$work/result.json" > /dev/null; then
              # A pull request that touches nothing governed gets its status, and no comment.
              gh api --silent "repos/$GH_REPO/issues/$number/comments" --input "$work/comment.json"
            fi
          }

          # A fork spends money only once a maintainer has given it the label frostgate-paid.
          gh pr list --base "$BASE" --state open --limit 1000 --json number,headRefOid,author,isCrossRepository,labels |
            jq -r '.[] | [.number, .headRefOid, .author.login, (.isCrossRepository | not) or any(.labels[]; .name == "frostgate-paid")] | join("|")' > "$work/pulls"
          failed=0
          while IFS='|' read -r -u 3 number head author may_spend; do
            # In a process of its own, so that one pull request's trouble does not stop the rest.
            gate "$number" "$head" "$author" "$may_spend" &
            wait $! || failed=1
          done 3< "$work/pulls"
          if [[ $GITHUB_EVENT_NAME == workflow_dispatch ]]; then
            frostgate pending --notify "${flags[@]}" > /dev/null || failed=1
          fi
          exit "$failed"
