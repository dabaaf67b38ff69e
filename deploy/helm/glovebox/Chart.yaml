apiVersion: v2
name: glovebox
description: Runs and reviews code that nobody trusts
type: application
version: 0.1.0
appVersion: 0.1.0
# The engine is a native sidecar, so that it stops after the executor.
kubeVersion: ">=1.29.0-0"
