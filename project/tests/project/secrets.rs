use std::collections::BTreeSet;

use glovebox_project::Severity;
use glovebox_project::secrets::{PROVIDERS, Redactor, find, redact, rules::SECRET_RULES};

const BASE62: &str = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

/// `<a20>` is 20 letters and digits, `<h20>` hex, `<d20>` digits, `<u20>` capitals and digits,
/// `<l20>` small letters and digits. `<>` only keeps a prefix from standing whole in this file.
const FORMATS: &[(&str, &str)] = &[
    ("alibaba-access-key", "LTAI<a20>"),
    ("anthropic-api-key", "sk-ant-api03-<a93>AA"),
    ("artifactory-api-key", "AKCp<a69>"),
    ("atlassian-api-token", "ATATT3<a177>=<u8>"),
    ("aws-access-key-id", "AKIA<u16>"),
    // The users are `BedrockAPIKey-k3x9`, `BedrockAPIKey-k3x9+1` and `ci-user`.
    (
        "aws-bedrock-api-key",
        "ABSK<>QmVkcm9ja0FQSUtleS1rM3g5LWF0LTIxMDk4NzY1NDMyMTpR<a40>/<a35>=",
    ),
    (
        "aws-bedrock-api-key",
        "ABSK<>QmVkcm9ja0FQSUtleS1rM3g5KzEtYXQtMjEwOTg3NjU0MzIxOlFR<a40>/<a35>=",
    ),
    (
        "aws-bedrock-api-key",
        "ABSK<>Y2ktdXNlci1hdC0yMTA5ODc2NTQzMjE6<a40>/<a35>=",
    ),
    // These end in `&X-Amz-SignedHeaders=host&Version=1`, at each of base64's three offsets.
    (
        "aws-bedrock-api-key",
        "bedrock-api-key-<>YmVkcm9jay5hbWF6b25hd3MuY29t<a900>JlgtQW16LVNpZ25lZEhlYWRlcnM9aG9zdCZWZXJzaW9uPTE=",
    ),
    (
        "aws-bedrock-api-key",
        "bedrock-api-key-<>YmVkcm9jay5hbWF6b25hd3MuY29t<a900>eCZYLUFtei1TaWduZWRIZWFkZXJzPWhvc3QmVmVyc2lvbj0x",
    ),
    (
        "aws-bedrock-api-key",
        "bedrock-api-key-<>YmVkcm9jay5hbWF6b25hd3MuY29t<a900>eHgmWC1BbXotU2lnbmVkSGVhZGVycz1ob3N0JlZlcnNpb249MQ==",
    ),
    ("azure-shared-access-key", "SharedAccessKey=<a43>="),
    ("azure-storage-key", "AccountKey=<a40>/<a45>=="),
    ("brevo-api-key", "xkeysib-<h64>-<a16>"),
    ("buildkite-token", "bkua_<h40>"),
    ("circleci-token", "CCIPAT_<a22>_<h40>"),
    ("clojars-token", "CLOJARS_<h60>"),
    ("databricks-token", "dapi<h32>"),
    ("digitalocean-token", "dop_v1_<h64>"),
    (
        "discord-webhook",
        "https://discord.com/api/webhooks/<d18>/<a68>",
    ),
    ("docker-hub-token", "dckr_pat_<a27>"),
    ("doppler-token", "dp.st.dev.<a43>"),
    ("dynatrace-token", "dt0c01.<u24>.<u64>"),
    ("figma-token", "figd_<a40>"),
    ("github-fine-grained-token", "github_pat_<a22>_<a59>"),
    (
        "github-token",
        "ghs_<d7>_eyJ<a33>.eyJ<a200>-<a180>.<a40>_<a45>",
    ),
    ("gitlab-token", "glpat-<a20>"),
    ("gitlab-token", "glcbt-<h2>_<a20>"),
    ("gitlab-token", "glcbt-eyJ<a90>.eyJ<a400>.<a342>"),
    ("gitlab-token", "glffct-<a20>"),
    ("gitlab-token", "glft-<a20>"),
    ("gitlab-token", "glft-<h64>-<d5>"),
    ("gitlab-token", "glimt-<l25>"),
    ("gitlab-token", "glrtr-<a20>"),
    ("gitlab-token", "glsoat-<a20>"),
    ("gitlab-token", "glwt-<a40>.01.<l9>"),
    ("google-access-token", "ya29.<a150>"),
    ("google-api-key", "AIzaSy<a33>"),
    ("google-oauth-secret", "GOCSPX-<a28>"),
    ("grafana-cloud-token", "glc_eyJ<a120>=="),
    ("groq-api-key", "gsk_<a52>"),
    ("heroku-token", "HRKU-AA<a58>"),
    ("hubspot-token", "pat-na1-<h8>-<h4>-<h4>-<h4>-<h12>"),
    ("hugging-face-token", "hf_<a34>"),
    ("json-web-token", "eyJ<a33>.eyJ<a60>.<a43>"),
    ("linear-api-key", "lin_api_<a40>"),
    ("mailchimp-api-key", "<h32>-us14"),
    ("mailgun-api-key", "key-<h32>"),
    ("mapbox-secret-token", "sk.eyJ<a60>.<a22>"),
    ("netlify-token", "nfp_<a36>"),
    ("new-relic-key", "NRAK-<u27>"),
    ("notion-token", "ntn_<d11><a35>"),
    ("nuget-api-key", "oy2<l43>"),
    ("onepassword-token", "ops_eyJ<a600>"),
    ("openai-api-key", "sk-proj-<a74>T3BlbkFJ<a74>"),
    ("openrouter-api-key", "sk-or-v1-<h64>"),
    ("perplexity-api-key", "pplx-<a48>"),
    ("planetscale-token", "pscale_tkn_<a43>"),
    ("postman-api-key", "PMAK-<h24>-<h34>"),
    (
        "private-key",
        "-----BEGIN RSA PRIVATE<> KEY-----\n<a64>\n<a64>\n<a10>==\n-----END RSA PRIVATE KEY-----",
    ),
    (
        "private-key",
        "-----BEGIN PRIVATE<> KEY-----\\n<a64>\\n<a64>\\n-----END PRIVATE KEY-----\\n",
    ),
    (
        "private-key",
        "-----BEGIN PGP PRIVATE<> KEY BLOCK-----\nVersion: 2\n\n<a64>\n=<a4>\n-----END",
    ),
    ("private-key", "Private-Lines: 1\n<a44>\n"),
    ("pulumi-token", "pul-<h40>"),
    ("pypi-token", "pypi-AgEIcHlwaS5vcmc<a150>"),
    ("replicate-token", "r8_<a37>"),
    ("rubygems-api-key", "rubygems_<h48>"),
    ("sendgrid-api-key", "SG.<a22>.<a43>"),
    ("sentry-token", "sntryu_<h64>"),
    ("shopify-token", "shpat_<h32>"),
    ("slack-token", "xoxb-<d12>-<d13>-<a24>"),
    (
        "slack-webhook",
        "https://hooks.slack.com/services/T<u10>/B<u10>/<a24>",
    ),
    (
        "slack-webhook",
        "https://hooks.slack.com/triggers/T<u10>/<d13>/<h32>",
    ),
    (
        "slack-webhook",
        "https://hooks.slack.com/workflows/T<u10>/A<u10>/<d18>/<a24>",
    ),
    ("sonarqube-token", "squ_<h40>"),
    ("square-token", "sq0csp-<a43>"),
    ("stripe-secret-key", "sk_live_<a99>"),
    ("stripe-webhook-secret", "whsec_<a32>"),
    ("supabase-token", "sbp_<h40>"),
    ("tailscale-key", "tskey-auth-<a12>CNTRL-<a33>"),
    ("telegram-bot-token", "<d10>:AA<a33>"),
    (
        "telegram-bot-token",
        "https://example.invalid/bot<d9>:AA<a33>/send",
    ),
    ("terraform-token", "<a14>.atlasv1.<a67>"),
    (
        "url-credentials",
        "postgres://app:<a20>@db.internal:5432/app",
    ),
    ("vault-token", "hvs.<a90>"),
    ("xai-api-key", "xai-<a80>"),
    (
        "aws-secret-access-key",
        "aws_secret_access_key = <a20>/<a19>",
    ),
    ("hardcoded-credential", "API_KEY = '<a32>'"),
];

struct Dice(u64);

impl Dice {
    fn pick(&mut self, alphabet: &str, count: usize) -> String {
        let mut next = || {
            self.0 = self
                .0
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1_442_695_040_888_963_407);
            char::from(alphabet.as_bytes()[(self.0 >> 33) as usize % alphabet.len()])
        };
        (0..count).map(|_| next()).collect()
    }

    fn fill(&mut self, template: &str) -> String {
        let mut pieces = template.split('<');
        let mut filled = pieces.next().unwrap().to_owned();
        for piece in pieces {
            let (field, literal) = piece.split_once('>').unwrap();
            let alphabet = match field.chars().next() {
                Some('a') => BASE62,
                Some('h') => "0123456789abcdef",
                Some('d') => &BASE62[..10],
                Some('u') => &BASE62[..36],
                Some('l') => "0123456789abcdefghijklmnopqrstuvwxyz",
                _ => {
                    filled += &if field.is_empty() {
                        literal.into()
                    } else {
                        format!("<{piece}")
                    };
                    continue;
                }
            };
            filled += &(self.pick(alphabet, field[1..].parse().unwrap()) + literal);
        }
        filled
    }

    /// Tokens with a checksum, which is worked out here from the formats' descriptions.
    fn checksummed(&mut self) -> [(&'static str, String); 4] {
        let mut base62 = |prefix: &str| {
            let random = self.pick(BASE62, 30);
            let sum = crc32fast::hash(random.as_bytes()) as usize;
            let digits = (0..6)
                .rev()
                .map(|place| char::from(BASE62.as_bytes()[sum / 62usize.pow(place) % 62]));
            format!("{prefix}_{random}{}", digits.collect::<String>())
        };
        let (github, npm) = (base62("ghp"), base62("npm"));
        let grafana = self.fill("glsa_<a32>");
        let [a, b, c, d] = crc32fast::hash(grafana.as_bytes()).to_le_bytes();
        // The key of 32 bytes of 0x42, from age's specification.
        let age = format!("AGE-SECRET-KEY-1{}GFPQ4EGAEX", "GFPYYSJZ".repeat(6));
        [
            ("github-token", github),
            ("npm-token", npm),
            (
                "grafana-token",
                format!("{grafana}_{a:02x}{b:02x}{c:02x}{d:02x}"),
            ),
            ("age-secret-key", age),
        ]
    }
}

fn rules(path: &str, text: &str) -> Vec<String> {
    let ids = find(path, text)
        .into_iter()
        .map(|secret| secret.alert.rule_id);
    ids.map(|id| id["secret.".len()..].to_owned()).collect()
}

#[test]
fn every_format_is_found_and_masked() {
    let mut dice = Dice(1);
    let mut samples: Vec<_> = FORMATS
        .iter()
        .map(|(rule, template)| (*rule, dice.fill(template)))
        .collect();
    samples.extend(dice.checksummed());
    for (rule, sample) in &samples {
        let text = format!("é first\nsee \"{sample}\" there\n");
        assert_eq!(rules("notes.txt", &text), [*rule], "{text}");
        let masked = redact(&text);
        assert!(masked.starts_with("é first\nsee \"") && masked.ends_with("\" there\n"));
        let random_parts = masked.split(|c: char| !c.is_ascii_alphanumeric());
        assert!(
            random_parts.map(str::len).all(|length| length <= 18),
            "{masked}"
        );
    }
    let providers = PROVIDERS.iter().map(|provider| provider.id);
    let listed = SECRET_RULES.iter().map(|rule| rule.id).chain(providers);
    let listed: BTreeSet<&str> = listed.map(|id| &id["secret.".len()..]).collect();
    assert_eq!(listed, samples.iter().map(|(rule, _)| *rule).collect());
    assert!(listed.len() >= 60);
}

#[test]
fn hardly_any_real_secret_is_taken_for_a_placeholder() {
    let mut dice = Dice(2);
    let generic = [
        "secret = '<a16>'",
        "secret = '<a40>'",
        "secret = '<h32>'",
        "secret = '<l32>'",
        "secret = '<u20>'",
        "TOKEN=<a40>",
    ];
    for template in FORMATS.iter().map(|(_, template)| *template).chain(generic) {
        let missed = (0..200)
            .filter(|_| find("a", &dice.fill(template)).is_empty())
            .count();
        // A value with only a name to go by can look like words by chance.
        let allowed = if generic.contains(&template) { 10 } else { 2 };
        assert!(missed <= allowed, "{template}: {missed} of 200 missed");
    }
}

#[test]
fn a_token_that_holds_a_json_web_token_is_found_once_and_masked_whole() {
    for (rule, prefix) in [("github-token", "ghs_<d7>_"), ("gitlab-token", "glcbt-")] {
        let token = Dice(9).fill(&format!("{prefix}eyJ<a33>.eyJ<a200>-<a180>.<a40>_<a45>"));
        for before in [
            "GH_TOKEN=",
            "Authorization: Bearer ",
            "https://x-access-token:",
        ] {
            let text = format!("{before}{token}@git.internal\n");
            assert_eq!(rules("a", &text), [rule], "{text}");
            assert_eq!(find("a", &text)[0].alert.severity, Severity::High);
            let masked = format!("{before}{}", "*".repeat(token.len()));
            assert!(redact(&text).starts_with(&masked), "{text}");
        }
    }
}

#[test]
fn a_wrong_checksum_is_not_that_providers_token() {
    for (_, token) in Dice(3).checksummed() {
        let mut bytes = token.into_bytes();
        bytes[20] = if bytes[20] == b'Q' { b'P' } else { b'Q' };
        assert_eq!(rules("a", &String::from_utf8(bytes).unwrap()), [""; 0]);
    }
}

#[test]
fn a_telling_name_is_recognised_in_every_syntax() {
    let mut dice = Dice(4);
    for template in [
        "db_password = \"<a24>\"",
        "api_key: str = '<a24>'",
        "const clientSecret = `<a24>`;",
        "authToken := \"<a24>\"",
        "'secret' => '<a24>',",
        "{\"accessToken\": \"<a24>\"}",
        "\"{\\\"token\\\": \\\"<a24>\\\"}\"",
        "  password: <a24>\n",
        "export STRIPE_KEY=<a24>\n",
        "os.environ[\"API_TOKEN\"] = \"<a24>\"",
        "headers.put(\"X-Api-Key\", \"<a24>\");",
        "setPassword(\"<a24>\")",
        "#define API_KEY \"<a24>\"",
        "static SECRET: &str = \"<a24>\";",
        "{'Authorization': 'Bearer <a24>'}",
        "Server=db;Password=<a24>;",
        "https://example.invalid/?access_token=<a24>&page=2",
        "SECRET_KEY = '<l8>!<l6>(<l9>#<l7>^<l16>'",
    ] {
        let text = dice.fill(template);
        assert_eq!(rules("a", &text), ["hardcoded-credential"], "{text}");
    }
}

#[test]
fn placeholders_hashes_and_images_are_quiet() {
    let mut dice = Dice(5);
    for template in [
        "AKIA<>IOSFODNN7EXAMPLE",
        "ghp_<>xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx",
        "ghs_<>1234567_release_notes.for_the_dashboard.md",
        "<a30>/ABSK<a128>=",
        "https://hooks.slack.com/triggers/T<u10>/<d13>/xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx",
        "sk_live_<>000000000000000000000000",
        "glpat-<>your-token-goes-right-there",
        "api_key = 'YOUR_API_KEY_HERE'",
        "api_key = 'x9Y8-v1-<key-id>.Z7'",
        "password = '${DB_PASSWORD_2024_V2}'",
        "token = '{{ vault_x9Y8z7_t0k3n }}'",
        "secret = os.environ['S3_B2_K8S_SECRET']",
        "token = self.oauth2_x509_v3b",
        "let private_key: Curve25519SeedBin<'_> = seed;",
        r#"e="bad token "+D,l=(0,y.b)(u,6),p=l[1],m="";"#,
        "private_key: Ed25519PrivateKey",
        "TOKEN = 'AWSCognitoIdentityProviderService'",
        "private_key = './certs/x509v3/k8s-e2e.pem'",
        "public_key = '<a40>'",
        "cache_key = '<h32>'",
        "nextPageToken = '<a40>'",
        "\"integrity\": \"sha512-<a86>==\"",
        "checksum = \"<h64>\"",
        "src=\"data:image/png;base64,<a300>AKIA<u16><a300>\"",
        "if '-----BEGIN RSA PRIVATE<> KEY-----' in text:",
        "https://user:password@host.test/",
        "https://jo:a%20secret@shop.test/",
        "arn:aws:secretsmanager:eu-west-1:<d12>:secret:<a24>",
        "postgres://app:${PASSWORD}@db.internal/app",
        "http://example.invalid:8080/a@b",
    ] {
        let text = dice.fill(template);
        assert_eq!(rules("a", &text), [""; 0], "{text}");
    }
    assert_eq!(
        rules("yarn.lock", &dice.fill("js-token: \"<h40>\"")),
        [""; 0]
    );
}

#[test]
fn a_signed_address_and_a_sealed_secret_are_public_and_their_twins_are_not() {
    let mut dice = Dice(8);
    for (template, expected) in [
        ("/a?AWSAccessKeyId=AKIA<u16>&Expires=1", None),
        ("/a?b=1&amp;SubscriptionId=AKIA<u16>&amp;tag=c", None),
        (
            "/a?X-Amz-Credential=AKIA<u16>%2F20250101%2Feu-west-1%2Fs3%2Faws4_request&b",
            None,
        ),
        ("encryptedData:\n  password: AgB<a720>\n", None),
        ("AWS_ACCESS_KEY_ID=AKIA<u16>", Some("aws-access-key-id")),
        ("s3://AKIA<u16>/bucket", Some("aws-access-key-id")),
        (
            "/a?AccessKeyId=AKIA<u16>&SecretAccessKey=<a40>",
            Some("aws-secret-access-key"),
        ),
        (
            "data:\n  password: AgB<a40>\n",
            Some("hardcoded-credential"),
        ),
    ] {
        let text = dice.fill(template);
        assert_eq!(rules("a", &text), Vec::from_iter(expected), "{text}");
    }
}

#[test]
fn in_tests_only_a_providers_token_stays_severe() {
    let mut dice = Dice(6);
    let mut severity = |template| {
        find("tests/data.py", &dice.fill(template))[0]
            .alert
            .severity
    };
    assert_eq!(severity("Private-Lines: 1\n<a44>"), Severity::Low);
    assert_eq!(severity("AKIA<u16>"), Severity::High);
}

#[test]
fn keys_and_passwords_for_development_pass_the_gate() {
    let mut dice = Dice(9);
    let key = "Private-Lines: 1\n<a44>";
    for (path, template, expected) in [
        ("t/server.ppk", key, Severity::Low),
        ("e2e/signing.ppk", key, Severity::Low),
        ("internal/testcerts/a.ppk", key, Severity::Low),
        ("deploy/latest/signing.ppk", key, Severity::High),
        ("a.yml", "amqp://shop:Rabbit77@queue:5672", Severity::Medium),
        (
            "a.yml",
            "amqp://shop:Rabbit77@queue.shop.test",
            Severity::High,
        ),
        ("a.yml", "amqp://shop:<a24>@queue:5672", Severity::High),
    ] {
        let found = find(path, &dice.fill(template));
        assert_eq!(found[0].alert.severity, expected, "{path}: {template}");
    }
}

#[test]
fn a_secret_is_hidden_where_it_is_repeated_or_cut_short() {
    let value = Dice(7).fill("<a30>");
    let stars = "*".repeat(30);
    assert_eq!(
        redact(&format!("token = '{value}'\nuse('{value}')")),
        format!("token = '{stars}'\nuse('{stars}')")
    );
    let mut redactor = Redactor::default();
    redactor.remember(&value);
    assert_eq!(
        redactor.redact(&format!("é `{}...`", &value[..12])),
        "é `************...`"
    );
}
