//! The Ed25519 keys under `signing/`. They have no certificates: whoever verifies a signature is
//! given `NAME.pub`.

use std::{fs, path::Path};

use anyhow::{Context, Result, ensure};
use rcgen::{KeyPair, PKCS_ED25519};

use super::{
    files::{PRIVATE, PUBLIC, write},
    holder::Holder,
};

const DIRECTORY: &str = "signing";
const STANDARD: [&str; 3] = ["executor-audit", "reviewer-audit", "clearance"];

/// Makes whichever of the services' three keys `dir` lacks.
pub fn ensure_standard(dir: &Path) -> Result<()> {
    let exists = |name: &&str| dir.join(DIRECTORY).join(format!("{name}.key")).exists();
    STANDARD
        .into_iter()
        .filter(|name| !exists(name))
        .try_for_each(|name| create(dir, name))
}

pub fn create(dir: &Path, name: &str) -> Result<()> {
    Holder::new(name)?;
    let dir = dir.join(DIRECTORY);
    let [private, public] = ["key", "pub"].map(|extension| dir.join(format!("{name}.{extension}")));
    ensure!(
        !private.exists() && !public.exists(),
        "{} exists, and what it signed can be checked only with it; choose another name",
        public.display()
    );
    fs::create_dir_all(&dir).with_context(|| format!("cannot create {}", dir.display()))?;
    let key = KeyPair::generate_for(&PKCS_ED25519)?;
    write(&private, &key.serialize_pem(), PRIVATE)?;
    write(&public, &key.public_key_pem(), PUBLIC)
}
