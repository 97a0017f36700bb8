language: typescript
app: node lib/bin/hcp-karpenter.js synth examples/fleet --out dist
# The cdk8s command empties its own output directory before the app runs. dist/ has to outlive a failed run, so that
# directory is another one, and gets a copy.
output: .cdk8s.out
