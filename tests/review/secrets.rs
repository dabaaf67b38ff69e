//! A secret's value appears nowhere.

use base64::Engine;
use glovebox_common::pb::ReportFormat;
use prost::Message;

use crate::*;

#[tokio::test]
async fn no_response_report_or_log_holds_a_secret() {
    let reviewer = Reviewer::with("telemetry.log_level = 'debug'");
    let (known, guessed, encoded) = (token(1), random_text(2, 32), token(3));
    let payload = base64::engine::general_purpose::STANDARD.encode(format!("print('{encoded}')"));
    let code = format!(
        "import base64, os, requests, yaml\nfrom flask import request\n\
         password = '{guessed}'\n\
         def view():\n    \
             command = 'login {known} {guessed} ' + request.args['{guessed}']\n    \
             os.system(command + '{known}')\n    \
             yaml.load(request.data + '{guessed}')\n    \
             requests.get('https://example.invalid/{known}', verify=False)\n\
         exec(base64.b64decode('{payload}'))\n\
         other = '{known}'  # glovebox:ignore secret.gitlab-token {known} is revoked\n"
    );
    let files = [
        ("a.py", code),
        ("b.js", format!("x = {{ '{known}': () => 1 }}")),
    ];
    for format in 0..=ReportFormat::Rdjson.into() {
        // Switching a rule off must not put its secrets into other rules' snippets.
        for config in ["", "disable = ['secret.*']"] {
            let request = ReviewRequest {
                report_format: format,
                include_metrics: true,
                config: config.into(),
                ..request(&files)
            };
            let response = reviewer.call(request).await.unwrap();
            assert!(places(&response.findings).contains(&"a.py:6".into()));
            let shown =
                String::from_utf8_lossy(&response.encode_to_vec()).into_owned() + &reviewer.0.log();
            for secret in [&known[6..], &guessed, &encoded[6..]] {
                assert!(
                    !shown.contains(&secret[..10]),
                    "format {format} shows {secret}"
                );
            }
        }
    }
}

#[tokio::test]
async fn a_fingerprint_does_not_depend_on_the_secret() {
    let reviewer = Reviewer::start();
    let fingerprint = async |seed| {
        let response = reviewer
            .review(&[(".env", format!("GITLAB={}\n", token(seed)))])
            .await;
        response.findings[0].fingerprint.clone()
    };
    assert_eq!(fingerprint(1).await, fingerprint(2).await);
}
