# Reviews what each merge request introduces. Copy this into .gitlab-ci.yml.
#
# With an image that has glovebox and git, nothing is built. Otherwise set the CI/CD variable
# GLOVEBOX_SOURCE to the git URL of Glovebox.

# GitLab judges a merge request by its own pipeline, and without workflow rules it leaves the jobs
# that have no rules out of that. The review alone would then pass for all of CI. Leave this out only
# if your other jobs run in merge request pipelines already.
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_OPEN_MERGE_REQUESTS && $CI_COMMIT_REF_PROTECTED != "true"
      when: never
    - when: always

glovebox:
  image: rust:1.95
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
    - if: $CI_COMMIT_BRANCH && $CI_COMMIT_REF_PROTECTED == "true"
  variables:
    GIT_DEPTH: "0"
  script:
    # A merge request shows how its report differs from the target branch's, and needs both. Its own
    # has only new findings, so the branch's is empty: anything in it would be shown as fixed.
    - |
      if [ -z "$CI_MERGE_REQUEST_TARGET_BRANCH_NAME" ]; then
        echo '[]' > gl-code-quality-report.json
        exit 0
      fi
    # Cargo and rustup obey files in the current directory, so the build must not run in the checkout.
    - command -v glovebox || (cd / && cargo install --locked --git "${GLOVEBOX_SOURCE:?}" --bin glovebox glovebox)
    # The search of history needs every commit, and a project's own GIT_DEPTH overrides this job's.
    - if [ "$(git rev-parse --is-shallow-repository)" = true ]; then git fetch --no-tags --unshallow origin "$CI_COMMIT_SHA"; fi
    # In a fork, `origin` has only the fork's copy of the target branch, which may be old or missing.
    - |
      target=refs/heads/$CI_MERGE_REQUEST_TARGET_BRANCH_NAME base=FETCH_HEAD
      sign_in='!f() { echo username=gitlab-ci-token; echo "password=$CI_JOB_TOKEN"; }; f'
      if [ "$CI_PROJECT_ID" = "$CI_MERGE_REQUEST_PROJECT_ID" ]; then
        git fetch --no-tags origin "$target"
      elif ! git -c credential.helper="$sign_in" fetch --no-tags "$CI_MERGE_REQUEST_PROJECT_URL.git" "$target"; then
        echo "This job cannot read the target project, so the settings are those of the merge base."
        base=$CI_MERGE_REQUEST_DIFF_BASE_SHA
      fi
    - glovebox review --base "$base" --history --also gitlab=gl-code-quality-report.json
  artifacts:
    when: always
    reports:
      codequality: gl-code-quality-report.json
