# Save as .github/workflows/kubevet-preview.yml in the repository that has your NodePools. It needs
# a secret, KUBECONFIG_YAML, that holds a kubeconfig with the context named below, and a variable,
# KUBEVET_SOURCE, that tells pip where kubevet is, such as a git URL with a commit.
name: kubevet preview

# Never pull_request_target, which would give a fork's pull request the secret.
on:
  pull_request:
    paths: ["karpenter/**"]

permissions:
  contents: read
  pull-requests: write

concurrency: kubevet-preview-${{ github.event.pull_request.number }}

jobs:
  preview:
    # A preview makes objects in the cluster from the pull request's files, so a fork gets none.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - env:
          KUBEVET_SOURCE: ${{ vars.KUBEVET_SOURCE }}
        run: pip install "$KUBEVET_SOURCE"
      - name: Preview the change
        env:
          KUBECONFIG: ${{ runner.temp }}/kubeconfig
          KUBECONFIG_YAML: ${{ secrets.KUBECONFIG_YAML }}
        # For a chart or a kustomization: kustomize build karpenter | kubevet preview ... -
        run: |
          (umask 077 && printenv KUBECONFIG_YAML > "$KUBECONFIG")
          exec kubevet preview --context staging -D preview.max_replaced=25% karpenter
      - name: Post the answer
        if: always() && hashFiles('reports/summary.md') != ''
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: gh pr comment "$NUMBER" --edit-last --create-if-none --body-file reports/summary.md
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: kubevet-preview
          path: reports/
