# Starts the Frostgate workflow every hour, since an approval or a time-out makes no event.
# GitHub turns off a workflow that has a schedule after 60 idle days, so the gate's own has none.
name: Frostgate hourly

on:
  schedule:
    - cron: "17 * * * *"

permissions: {}

jobs:
  start:
    runs-on: ubuntu-latest
    permissions:
      actions: write
    steps:
      - run: gh workflow run frostgate.yml --ref "$GITHUB_REF"
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
