# Save as .github/workflows/kubevet.yml. It needs a secret, KUBECONFIG_YAML, that holds a
# kubeconfig with the context named below.
name: kubevet

on:
  workflow_dispatch:
  schedule:
    - cron: "17 5 * * *"

permissions:
  contents: read

concurrency: kubevet-staging

jobs:
  kubevet:
    runs-on: ubuntu-latest
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install -r requirements.txt
      - name: Judge the cluster
        env:
          KUBECONFIG: ${{ runner.temp }}/kubeconfig
          KUBECONFIG_YAML: ${{ secrets.KUBECONFIG_YAML }}
        run: |
          (umask 077 && printenv KUBECONFIG_YAML > "$KUBECONFIG")
          exec kubevet run --jobs 8 -D context=staging
      - name: Show the summary
        if: always() && hashFiles('reports/summary.md') != ''
        run: cat reports/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: kubevet-reports
          path: reports/
