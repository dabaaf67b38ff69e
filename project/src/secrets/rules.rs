//! The rules for secrets, apart from those for the tokens of one provider.

use crate::rating::{Category, Confidence, Severity};
use crate::rule::Rule;

pub const HARDCODED_CREDENTIALS_CWE: u32 = 798;

pub const SECRET_RULES: [&Rule; 5] = [
    &AWS_SECRET_ACCESS_KEY,
    &HARDCODED_CREDENTIAL,
    &JSON_WEB_TOKEN,
    &PRIVATE_KEY,
    &URL_CREDENTIALS,
];

pub const SECRET_HELP: &str = "\
Anyone who can read this file, a copy of it or its history can use the credential.

```python
client = Client(token=\"<the token itself>\")
```

Revoke it first: deleting the line leaves it in the history. Then read its successor from the \
environment or a secret store.

```python
client = Client(token=os.environ[\"SERVICE_TOKEN\"])
```";

const fn secret(id: &'static str, severity: Severity, summary: &'static str) -> Rule {
    Rule {
        id,
        category: Category::Secret,
        severity,
        confidence: Confidence::High,
        cwe: Some(HARDCODED_CREDENTIALS_CWE),
        summary,
        help: SECRET_HELP,
    }
}

pub const AWS_SECRET_ACCESS_KEY: Rule = secret(
    "secret.aws-secret-access-key",
    Severity::Critical,
    "AWS secret access key in a file",
);
pub const JSON_WEB_TOKEN: Rule = secret(
    "secret.json-web-token",
    Severity::Medium,
    "Signed JSON Web Token in a file",
);
pub const PRIVATE_KEY: Rule = secret(
    "secret.private-key",
    Severity::High,
    "Private key in a file",
);
pub const URL_CREDENTIALS: Rule = Rule {
    confidence: Confidence::Medium,
    ..secret(
        "secret.url-credentials",
        Severity::High,
        "Password in a URL",
    )
};
pub const HARDCODED_CREDENTIAL: Rule = Rule {
    confidence: Confidence::Medium,
    ..secret(
        "secret.hardcoded-credential",
        Severity::Medium,
        "Generated-looking value given the name of a credential",
    )
};
