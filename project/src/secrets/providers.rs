//! Tokens in a provider's own format.

use std::ops::Range;
use std::sync::OnceLock;

use glovebox_source::Span;
use regex::bytes::Regex;

use super::rules::JSON_WEB_TOKEN;
use super::runs::{run_length, run_length_back};
use super::secret::Secret;
use super::{checksums, plausible};
use crate::entropy::entropy;
use crate::rating::{Category, Confidence, Severity};
use crate::rule::Alert;

#[rustfmt::skip]
pub const PROVIDERS: &[Provider] = &[
    provider("secret.age-secret-key", "age secret key", &["AGE-SECRET-KEY-1"], r"AGE-SECRET-KEY-1[02-9AC-HJ-NP-Z]{58}").checked_by(checksums::bech32),
    provider("secret.alibaba-access-key", "Alibaba Cloud access key ID", &["LTAI"], r"LTAI[0-9A-Za-z]{16,20}"),
    provider("secret.anthropic-api-key", "Anthropic API key", &["sk-ant-"], r"sk-ant-[a-z]{3,5}\d\d-[\w-]{80,120}"),
    provider("secret.artifactory-api-key", "JFrog Artifactory API key or reference token", &["AKCp", "cmVmdGtu"], r"AKCp[0-9A-Za-z]{69}|cmVmdGtu[0-9A-Za-z]{56}"),
    provider("secret.atlassian-api-token", "Atlassian API token", &["ATATT3"], r"ATATT3[\w=-]{150,250}"),
    provider("secret.aws-access-key-id", "AWS access key ID", &["AKIA", "ASIA"], r"A[KS]IA[0-9A-Z]{16}"),
    // A long-term key is the base64 of `USER-at-ACCOUNT:SECRET`, where `-at-` has three spellings.
    // A short-term key is the base64 of a signed URL at bedrock.amazonaws.com.
    provider("secret.aws-bedrock-api-key", "Amazon Bedrock API key", &["ABSK", "bedrock-api-key-"], r"(?:ABSK[0-9A-Za-z+/]{1,92}(?:LWF0L|1hdC0|tYXQt)[0-9A-Za-z+/]{60,200}|bedrock-api-key-YmVkcm9jay5hbWF6b25hd3MuY29t[0-9A-Za-z+/]{300,})={0,2}"),
    provider("secret.azure-storage-key", "Azure storage or Cosmos DB account key", &["AccountKey="], r"AccountKey=([0-9A-Za-z+/]{86}==)"),
    provider("secret.azure-shared-access-key", "Azure shared access key", &["SharedAccessKey="], r"SharedAccessKey=([0-9A-Za-z+/]{43}=)"),
    provider("secret.brevo-api-key", "Brevo API key", &["xkeysib-"], r"xkeysib-[0-9a-f]{64}-[0-9A-Za-z]{16}"),
    provider("secret.buildkite-token", "Buildkite API token", &["bkua_"], r"bkua_[0-9a-f]{40}"),
    provider("secret.circleci-token", "CircleCI API token", &["CCIPAT_", "CCIPRJ_"], r"CCI(?:PAT|PRJ)_[0-9A-Za-z]{21,22}_[0-9a-f]{40}"),
    provider("secret.clojars-token", "Clojars deploy token", &["CLOJARS_"], r"CLOJARS_[0-9a-f]{60}"),
    provider("secret.databricks-token", "Databricks personal access token", &["dapi"], r"dapi[0-9a-f]{32}(?:-\d)?"),
    provider("secret.digitalocean-token", "DigitalOcean token", &["dop_v1_", "doo_v1_", "dor_v1_"], r"do[opr]_v1_[0-9a-f]{64}"),
    provider("secret.discord-webhook", "Discord webhook URL", &["discord.com/api/", "discordapp.com/api/"], r"discord(?:app)?\.com/api/webhooks/\d{17,20}/([\w-]{60,80})"),
    provider("secret.docker-hub-token", "Docker Hub access token", &["dckr_pat_", "dckr_oat_"], r"dckr_[po]at_[\w-]{27,32}"),
    provider("secret.doppler-token", "Doppler token", &["dp.pt.", "dp.st.", "dp.sa.", "dp.ct."], r"dp\.(?:pt|st|sa|ct)\.(?:[a-z0-9_-]{2,35}\.)?[0-9A-Za-z]{40,44}"),
    provider("secret.dynatrace-token", "Dynatrace token", &["dt0c01.", "dt0s"], r"dt0[cs]\d\d\.[0-9A-Z]{8,24}\.[0-9A-Z]{64}"),
    provider("secret.figma-token", "Figma personal access token", &["figd_"], r"figd_[\w-]{40}"),
    provider("secret.github-token", "GitHub token", &["ghp_", "gho_", "ghu_", "ghs_"], r"ghs_[0-9A-Za-z]{1,40}_eyJ[\w-]{10,}\.[\w-]{10,}\.[\w-]{40,}|gh[pous]_[0-9A-Za-z]{36}").checked_by(is_github_token),
    provider("secret.github-fine-grained-token", "GitHub fine-grained or refresh token", &["github_pat_", "ghr_"], r"github_pat_[0-9A-Za-z]{22}_[0-9A-Za-z]{59}|ghr_[0-9A-Za-z]{36,76}"),
    provider("secret.gitlab-token", "GitLab token", &["glpat-", "gldt-", "glrt-", "glptt-", "gloas-", "glagent-", "glrtr-", "glcbt-", "glft-", "glimt-", "glsoat-", "glffct-", "glwt-"], r"glcbt-(?:[0-9a-f]{1,5}_)?eyJ[\w-]{10,}\.[\w-]{10,}\.[\w-]{40,}|gl(?:pat|dt|rtr?|ptt|oas|agent|cbt|ft|imt|soat|ffct|wt)-[\w-]{20,300}(?:\.[0-9a-z]{2}\.[0-9a-z]{9})?"),
    provider("secret.google-api-key", "Google API key", &["AIza"], r"AIza[\w-]{35}"),
    provider("secret.google-oauth-secret", "Google OAuth client secret", &["GOCSPX-"], r"GOCSPX-[\w-]{28}"),
    provider("secret.google-access-token", "Google OAuth access token", &["ya29."], r"ya29\.(?:c\.)?[\w-]{60,1000}"),
    provider("secret.grafana-token", "Grafana service account token", &["glsa_"], r"glsa_[0-9A-Za-z]{32}_[0-9a-f]{8}").checked_by(checksums::crc32_hex),
    provider("secret.grafana-cloud-token", "Grafana Cloud access token", &["glc_eyJ"], r"glc_eyJ[0-9A-Za-z+/]{60,400}={0,2}"),
    provider("secret.groq-api-key", "Groq API key", &["gsk_"], r"gsk_[0-9A-Za-z]{52}"),
    provider("secret.heroku-token", "Heroku API token", &["HRKU-"], r"HRKU-[\w-]{36,60}"),
    provider("secret.hubspot-token", "HubSpot private app token", &["pat-na", "pat-eu"], r"pat-(?:na|eu)\d-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"),
    provider("secret.hugging-face-token", "Hugging Face access token", &["hf_"], r"hf_[0-9A-Za-z]{34}"),
    provider("secret.linear-api-key", "Linear API key", &["lin_api_"], r"lin_api_[0-9A-Za-z]{40}"),
    provider("secret.mailchimp-api-key", "Mailchimp API key", &["-us"], r"[0-9a-f]{32}-us\d{1,2}").anchored_after(32),
    provider("secret.mailgun-api-key", "Mailgun API key", &["key-"], r"key-[0-9a-f]{32}"),
    provider("secret.mapbox-secret-token", "Mapbox secret token", &["sk.eyJ"], r"sk\.eyJ[\w-]{40,300}\.[\w-]{22}"),
    provider("secret.netlify-token", "Netlify personal access token", &["nfp_"], r"nfp_[0-9A-Za-z]{36}"),
    provider("secret.new-relic-key", "New Relic user key", &["NRAK-"], r"NRAK-[0-9A-Z]{27}"),
    provider("secret.notion-token", "Notion integration token", &["ntn_"], r"ntn_\d{11}[0-9A-Za-z]{35}"),
    provider("secret.npm-token", "npm access token", &["npm_"], r"npm_[0-9A-Za-z]{36}").checked_by(checksums::crc32_base62),
    provider("secret.nuget-api-key", "NuGet API key", &["oy2"], r"oy2[0-9a-z]{43}"),
    provider("secret.onepassword-token", "1Password service account token", &["ops_eyJ"], r"ops_eyJ[\w+/-]{200,1000}={0,2}"),
    provider("secret.openai-api-key", "OpenAI API key", &["sk-"], r"sk-(?:proj|svcacct|admin)-[\w-]{40,250}|sk-[0-9A-Za-z]{48}"),
    provider("secret.openrouter-api-key", "OpenRouter API key", &["sk-or-v1-"], r"sk-or-v1-[0-9a-f]{64}"),
    provider("secret.perplexity-api-key", "Perplexity API key", &["pplx-"], r"pplx-[0-9A-Za-z]{48}"),
    provider("secret.planetscale-token", "PlanetScale token or password", &["pscale_"], r"pscale_(?:tkn|pw|oauth)_[\w-]{32,64}"),
    provider("secret.postman-api-key", "Postman API key", &["PMAK-"], r"PMAK-[0-9a-f]{24}-[0-9a-f]{34}"),
    provider("secret.pulumi-token", "Pulumi access token", &["pul-"], r"pul-[0-9a-f]{40}"),
    provider("secret.pypi-token", "PyPI API token", &["pypi-AgE"], r"pypi-AgE[\w-]{82,1000}"),
    provider("secret.replicate-token", "Replicate API token", &["r8_"], r"r8_[0-9A-Za-z]{37}"),
    provider("secret.rubygems-api-key", "RubyGems API key", &["rubygems_"], r"rubygems_[0-9a-f]{48}"),
    provider("secret.sendgrid-api-key", "SendGrid API key", &["SG."], r"SG\.[\w-]{22}\.[\w-]{43}"),
    provider("secret.sentry-token", "Sentry auth token", &["sntryu_", "sntrys_"], r"sntryu_[0-9a-f]{64}|sntrys_eyJ[\w+/=]{80,400}"),
    provider("secret.shopify-token", "Shopify access token or shared secret", &["shpat_", "shpca_", "shppa_", "shpss_"], r"shp(?:at|ca|pa|ss)_[0-9a-fA-F]{32}"),
    provider("secret.slack-token", "Slack token", &["xox", "xapp-"], r"xox[abeprs]-\d{1,14}-[0-9A-Za-z-]{20,200}|xapp-\d-[0-9A-Z]{9,12}-\d{10,14}-[0-9a-f]{64}"),
    provider("secret.slack-webhook", "Slack webhook URL", &["hooks.slack.com/"], r"hooks\.slack\.com/(?:services/T[0-9A-Z]{8,12}/B[0-9A-Z]{8,12}|workflows/[TE][0-9A-Z]{8,12}/A[0-9A-Z]{8,12}/\d{10,20}|triggers/[TE][0-9A-Z]{8,12}/\d{10,20})/([0-9A-Za-z]{24,32})"),
    provider("secret.sonarqube-token", "SonarQube token", &["squ_", "sqp_", "sqa_"], r"sq[upa]_[0-9a-f]{40}"),
    provider("secret.square-token", "Square access token or OAuth secret", &["sq0atp-", "sq0csp-"], r"sq0atp-[\w-]{22}|sq0csp-[\w-]{43}"),
    provider("secret.stripe-secret-key", "Stripe live secret or restricted key", &["sk_live_", "rk_live_"], r"[sr]k_live_[0-9A-Za-z]{24,247}"),
    provider("secret.stripe-webhook-secret", "Stripe webhook signing secret", &["whsec_"], r"whsec_[0-9A-Za-z]{32,64}"),
    provider("secret.supabase-token", "Supabase access token or secret key", &["sbp_", "sb_secret_"], r"sbp_[0-9a-f]{40}|sb_secret_[\w-]{31}"),
    provider("secret.tailscale-key", "Tailscale key", &["tskey-"], r"tskey-(?:api|auth|client|scim|webhook)-[0-9A-Za-z]{8,24}-[0-9A-Za-z]{24,64}"),
    provider("secret.telegram-bot-token", "Telegram bot token", &[":AA"], r"\d{8,10}:AA[\w-]{33}").anchored_after(10),
    provider("secret.terraform-token", "HCP Terraform token", &[".atlasv1."], r"[0-9A-Za-z]{14}\.atlasv1\.[\w-]{60,70}").anchored_after(14),
    provider("secret.vault-token", "HashiCorp Vault token", &["hvs.", "hvb."], r"hv[sb]\.[\w-]{24,300}"),
    provider("secret.xai-api-key", "xAI API key", &["xai-"], r"xai-[0-9A-Za-z]{80}"),
    provider(JSON_WEB_TOKEN.id, "signed JSON Web Token", &["eyJ"], r"eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{40,}"),
];

/// No token is longer, so no anchor costs more than this.
const LONGEST_TOKEN: usize = 4096;

/// Keys that their provider publishes for everyone, by their first characters: those of Azure's
/// storage and Cosmos DB emulators.
const PUBLISHED: [&str; 2] = ["Eby8vdM02xNOcqFl", "C2y6yDjf5/R+ob0N"];

pub struct Provider {
    pub id: &'static str,
    pub name: &'static str,
    /// Every token contains one of these.
    pub(super) anchors: &'static [&'static str],
    /// The whole token, or text in which the first group is the token.
    pattern: &'static str,
    /// How many letters and digits may come before the anchor.
    lead: usize,
    checksum: Option<fn(&str) -> bool>,
}

const fn provider(
    id: &'static str,
    name: &'static str,
    anchors: &'static [&'static str],
    pattern: &'static str,
) -> Provider {
    Provider {
        id,
        name,
        anchors,
        pattern,
        lead: 0,
        checksum: None,
    }
}

impl Provider {
    const fn checked_by(self, checksum: fn(&str) -> bool) -> Self {
        Self {
            checksum: Some(checksum),
            ..self
        }
    }

    const fn anchored_after(self, lead: usize) -> Self {
        Self { lead, ..self }
    }

    /// Google's API keys are meant to ship in pages and apps, and a JSON Web Token has usually
    /// expired, so neither fails the default gate.
    pub fn severity(&self) -> Severity {
        match self.id {
            "secret.google-api-key" | "secret.json-web-token" => Severity::Medium,
            _ => Severity::High,
        }
    }
}

/// The token of `PROVIDERS[index]` around one of its anchors.
pub(super) fn at(index: usize, text: &str, anchor: Range<usize>) -> Option<Secret> {
    static PATTERNS: [OnceLock<Regex>; PROVIDERS.len()] =
        [const { OnceLock::new() }; PROVIDERS.len()];
    let provider = &PROVIDERS[index];
    let bytes = text.as_bytes();
    let lead = run_length_back(&bytes[..anchor.start], provider.lead, |it| {
        it.is_ascii_alphanumeric()
    });
    let mut start = anchor.start - lead;
    if provider.id == "secret.telegram-bot-token" {
        // In a URL, `bot` comes right before the digits.
        start =
            anchor.start - run_length_back(&bytes[..anchor.start], lead, |it| it.is_ascii_digit());
    }
    // These tests are cheap, and spare most files the compiling of any pattern.
    let could_be_token = bytes
        .get(start..start + 20)
        .is_some_and(|head| head.iter().all(u8::is_ascii_graphic));
    if !could_be_token
        || !provider.anchors.contains(&&text[anchor])
        || lead * 2 < provider.lead
        || !starts_word(&bytes[..start])
    {
        return None;
    }
    let pattern = PATTERNS[index].get_or_init(|| {
        Regex::new(&format!(r"(?-u)\A(?:{})", provider.pattern)).expect("a valid pattern")
    });
    let found = pattern.captures(&bytes[start..bytes.len().min(start + LONGEST_TOKEN)])?;
    let token = found.get(1).or(found.get(0))?;
    let range = start + token.start()..start + token.end();
    let token = &text[range.clone()];
    let is_cut_short =
        token.len() < LONGEST_TOKEN && bytes.get(range.end).is_some_and(u8::is_ascii_alphanumeric);
    let is_real = provider
        .checksum
        .map_or_else(|| looks_issued(token), |is_valid| is_valid(token));
    let is_key_id = provider.name.ends_with("key ID");
    if is_cut_short || !is_real || is_key_id && is_in_signed_request(bytes, &range) {
        return None;
    }
    let alert = Alert {
        rule_id: provider.id.into(),
        category: Category::Secret,
        severity: provider.severity(),
        confidence: Confidence::High,
        span: Span::new(range.clone()),
        message: format!("A secret is written here: {}.", provider.name),
    };
    Some(Secret::new(alert, range))
}

/// An installation token, `ghs_APPID_JWT`, has no checksum. The shorter tokens have one.
fn is_github_token(token: &str) -> bool {
    match token.contains('.') {
        true => looks_issued(token),
        false => checksums::crc32_base62(token),
    }
}

/// A signed URL or form shows everyone the ID of its key: as a parameter of the query, or before
/// the date of the signature.
fn is_in_signed_request(bytes: &[u8], id: &Range<usize>) -> bool {
    let (before, after) = (&bytes[..id.start], &bytes[id.end..]);
    let is_parameter = ["AccessKeyId", "SubscriptionId"].iter().any(|name| {
        let named = |sign: &[u8]| before.strip_suffix(sign)?.strip_suffix(name.as_bytes());
        let start = named(b"=").or_else(|| named(b"%3D"));
        start.is_some_and(|it| it.last().is_some_and(u8::is_ascii_graphic))
    });
    let date = after.strip_prefix(b"/").or(after.strip_prefix(b"%2F"));
    is_parameter || date.is_some_and(|it| run_length(it, 9, |byte| byte.is_ascii_digit()) == 8)
}

/// Whether a token can start after `before`: not inside a word, unless that is an escape.
fn starts_word(before: &[u8]) -> bool {
    match before {
        [.., b'\\', b'n' | b'r' | b't']
        | [.., b'%', b'2' | b'3', _]
        | [.., b'/', b'b', b'o', b't'] => true,
        [.., last] => !last.is_ascii_alphanumeric(),
        [] => true,
    }
}

/// Whether the token's end, which is random in every format, is neither filler nor words.
fn looks_issued(token: &str) -> bool {
    let tail = &token[token.len().saturating_sub(24)..];
    let is_words = !tail.contains(|c: char| c.is_ascii_digit())
        && tail.contains(|c: char| c.is_ascii_lowercase())
        && tail.bytes().filter(u8::is_ascii_uppercase).count() < 5;
    !is_words
        && entropy(tail) >= 2.5
        && !plausible::is_placeholder(tail)
        && !PUBLISHED.iter().any(|start| token.starts_with(start))
}
