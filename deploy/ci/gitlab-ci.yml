# Reviews what each merge request introduces. Copy this job into .gitlab-ci.yml.
#
# With an image that has glovebox and git, nothing is built. Otherwise set the CI/CD variable
# GLOVEBOX_SOURCE to the git URL of Glovebox.
glovebox:
  image: rust:1.95
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0"
  script:
    # Cargo and rustup obey files in the current directory, so the build must not run in the checkout.
    - command -v glovebox || (cd / && cargo install --locked --git "${GLOVEBOX_SOURCE:?}" --bin glovebox glovebox)
    - git fetch --no-tags origin "refs/heads/$CI_MERGE_REQUEST_TARGET_BRANCH_NAME"
    - glovebox review --base FETCH_HEAD --also gitlab=gl-code-quality-report.json
  artifacts:
    when: always
    reports:
      codequality: gl-code-quality-report.json
