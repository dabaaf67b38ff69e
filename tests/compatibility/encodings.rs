//! A release's files still open, with the same values, in each encoding that the first release read.

use std::{fs, path::Path};

use glovebox_client::pb;
use serde_json::Value;
use tonic::Code;

use crate::{
    executor::program,
    release::{Bridge, CERTS, GLOVEBOX, releases},
    site::{REVIEWER, assert_refused},
    support::Pki,
};

/// A way of saving text, and its name.
type Form = (&'static str, fn(&str) -> Vec<u8>);

/// Every kind of file opens in these.
const FORMS: [Form; 7] = [
    ("UTF-8 with a mark", |text| windows(text).into()),
    ("UTF-16LE", |text| utf16(&windows(text), u16::to_le_bytes)),
    ("UTF-16BE", |text| utf16(&windows(text), u16::to_be_bytes)),
    ("UTF-32LE", |text| utf32(&windows(text), u32::to_le_bytes)),
    ("UTF-32BE", |text| utf32(&windows(text), u32::to_be_bytes)),
    ("Windows-1252", windows_1252),
    ("CR line ends", |text| text.replace('\n', "\r").into()),
];

/// A project's settings and rule files also open in these.
const PROJECT_FORMS: [Form; 3] = [
    ("unmarked UTF-16LE", |text| utf16(text, u16::to_le_bytes)),
    ("unmarked UTF-16BE", |text| utf16(text, u16::to_be_bytes)),
    ("UTF-8 with a Windows-1252 comment", |text| {
        [b"# caf\xe9\n", text.as_bytes()].concat()
    }),
];

/// Not ASCII, and not the same in Latin-1 as in Windows-1252.
const WORD: &str = "coût€";

/// With a byte-order mark and CRLF.
fn windows(text: &str) -> String {
    format!("\u{feff}{}", text.replace('\n', "\r\n"))
}

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

fn utf32(text: &str, bytes: fn(u32) -> [u8; 4]) -> Vec<u8> {
    text.chars().map(u32::from).flat_map(bytes).collect()
}

fn windows_1252(text: &str) -> Vec<u8> {
    let byte = |it| {
        if it == '€' {
            Ok(0x80)
        } else {
            u8::try_from(it)
        }
    };
    text.chars().map(|it| byte(it).unwrap()).collect()
}

/// Saves a TOML or PEM file again, under a comment that is not ASCII.
fn save_again(path: &Path, (_, save): Form) {
    let text = fs::read_to_string(path).unwrap();
    fs::write(path, save(&format!("# {WORD}\n{text}"))).unwrap();
}

/// Saves every certificate, revocation list and key under `dir` again.
fn save_pem_files_again(dir: &Path, form: Form) {
    for entry in fs::read_dir(dir).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            save_pem_files_again(&path, form);
        } else if path
            .extension()
            .is_some_and(|it| it == "pem" || it == "key")
        {
            save_again(&path, form);
        }
    }
}

#[tokio::test]
async fn a_services_configuration_policy_certificates_and_keys() {
    for form in FORMS {
        println!("saved as {}", form.0);
        for release in releases() {
            // The policy is found only if its name is read correctly.
            let policy = format!("input/{WORD}.toml");
            fs::rename(release.path("input/policy.toml"), release.path(&policy)).unwrap();
            let config = release.read("input/reviewer.toml");
            let config = config.replace("input/policy.toml", &policy);
            fs::write(release.path("input/reviewer.toml"), config).unwrap();
            for file in [
                "input/reviewer.toml",
                &policy,
                "input/project/checks/shop.toml",
            ] {
                save_again(&release.path(file), form);
            }
            let pki = Pki::new();
            save_pem_files_again(pki.dir(), form);
            save_pem_files_again(&release.path(CERTS), form);
            let reviewer = release.reviewer_with(release.command(REVIEWER), pki.into());

            let review = async |caller, code| {
                let request = pb::ReviewRequest {
                    program: Some(program("python-web", code)),
                    ..Default::default()
                };
                let mut stub = glovebox_client::reviewer(reviewer.channel_as(caller).await);
                let response = stub.review(request).await;
                response.map(|it| !it.get_ref().clearance.is_empty())
            };
            assert!(review("client", "import shop").await.unwrap());
            let flawed = "import shop\nshop.connect(verify=False)";
            assert!(!review("client", flawed).await.unwrap());
            // The authority's key has to open, to issue this caller's certificate.
            let stranger = review("stranger", "import shop").await;
            assert_refused(stranger, Code::PermissionDenied, "CALLER_DENIED");
        }
    }
}

#[tokio::test]
async fn the_bridges_configuration_secrets_and_tokens() {
    let secret = format!("sixteen-letters-{WORD}");
    for form @ (name, save) in FORMS {
        println!("saved as {name}");
        for release in releases() {
            // The configuration names this one file as each webhook secret and each token.
            let file = release.path("input/test-only-secret");
            fs::write(file, save(&format!("{secret}\n"))).unwrap();
            save_again(&release.path("input/bridge.toml"), form);
            let bridge = release.bridge(|dir| save_pem_files_again(dir, form));
            let Bridge { url, client, .. } = &bridge.await;

            for (offered, status) in [(&*secret, 200), (&secret.replace('€', "?"), 401)] {
                let delivery = client.post(format!("{url}/hooks/gitlab")).body("{}");
                let delivery = delivery.header("x-gitlab-token", offered.as_bytes());
                assert_eq!(delivery.send().await.unwrap().status(), status);
            }
        }
    }
}

#[test]
fn a_projects_settings_and_rule_files() {
    for release in releases() {
        let write = |name: &str, content: &[u8]| {
            let path = release.path("small").join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        };
        for name in ["a.py", &format!("{WORD}/a.py")] {
            write(name, b"import shop\nshop.connect(verify=False)\n");
        }
        let settings = format!("[review]\nexclude = ['{WORD}/']\nrules = ['shop.toml']\n");
        let rules = release.read("input/project/checks/shop.toml");
        let rules = rules.replace("A connection is not checked", WORD);

        for (name, save) in FORMS.into_iter().chain(PROJECT_FORMS) {
            write("glovebox.toml", &save(&settings));
            write("shop.toml", &save(&rules));
            let mut review = release.command(GLOVEBOX);
            let output = review.args(["review", "small", "--format=json"]).output();
            let output = output.unwrap();
            let report: Value = serde_json::from_slice(&output.stdout)
                .unwrap_or_else(|_| panic!("{name}: {output:?}"));
            let [finding] = &report["findings"].as_array().unwrap()[..] else {
                panic!("{name}: {report}");
            };
            assert_eq!(finding["location"]["path"], "a.py", "{name}");
            let message = finding["message"].as_str().unwrap();
            assert!(message.contains(WORD), "{name}: {message}");
        }
    }
}
