# Records the benchmarks on the branch benchmark-history, and publishes the
# dashboard on GitHub Pages. docs/dashboard.md says how to set it up.
name: Benchmarks

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions: {}

# Runs append to one branch, so they take turns.
concurrency:
  group: benchmarks

jobs:
  record:
    runs-on: ${{ vars.BENCHMARK_RUNNER || 'ubuntu-24.04' }}
    timeout-minutes: 240
    permissions:
      contents: write
    outputs:
      site: ${{ steps.upload.outcome }}
    env:
      BRANCH: benchmark-history
    steps:
      - uses: actions/checkout@v5

      - name: Restore Bazel's cache
        uses: actions/cache@v4
        with:
          path: ~/.cache/polyloom/actions
          key: bazel-${{ github.sha }}
          restore-keys: bazel-

      - name: Check out the history
        id: history
        run: |
          history=$RUNNER_TEMP/history
          echo "HISTORY=$history" >>"$GITHUB_ENV"
          git worktree prune
          git worktree add --detach --no-checkout "$history"
          found=$(git ls-remote --heads origin "$BRANCH")
          if [[ -n $found ]]; then
            git fetch --depth=1 origin "$BRANCH"
            git -C "$history" reset --hard "$(git rev-parse FETCH_HEAD)"
          else
            git -C "$history" switch --orphan "history-$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT"
          fi

      - name: Run the suites
        run: tools/bazel run //benchmarks:record -- "$HISTORY"

      # A suite that fails is recorded and shown too.
      - name: Store the results
        if: ${{ !cancelled() && steps.history.outcome == 'success' }}
        run: |
          cd "$HISTORY"
          git add .
          git diff --cached --quiet && exit
          git -c user.name='github-actions[bot]' \
            -c user.email='github-actions[bot]@users.noreply.github.com' \
            commit --message "Record $GITHUB_SHA"
          git push origin "HEAD:refs/heads/$BRANCH"

      - name: Write the dashboard
        id: dashboard
        if: ${{ !cancelled() && steps.history.outcome == 'success' }}
        run: tools/bazel run //benchmarks:dashboard -- "$HISTORY" -o "$RUNNER_TEMP/site"

      - uses: actions/upload-pages-artifact@v4
        id: upload
        if: ${{ !cancelled() && steps.dashboard.outcome == 'success' }}
        with:
          path: ${{ runner.temp }}/site

  publish:
    needs: record
    if: ${{ !cancelled() && needs.record.outputs.site == 'success' }}
    runs-on: ubuntu-24.04
    permissions:
      id-token: write
      pages: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - uses: actions/deploy-pages@v4
        id: deploy
