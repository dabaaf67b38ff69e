//! The CA's directory: `ca.pem`, `ca.key`, `crl.pem`, a `NAME.pem` and `NAME.key` for each holder,
//! and under `issued/NAME/` every certificate that a later revocation must cover.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use glovebox_common::{text, tls::read_pem};
use rcgen::{
    BasicConstraints, CertificateParams, CertificateRevocationListParams, DistinguishedName,
    DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyIdMethod, KeyPair, KeyUsagePurpose,
    PKCS_ECDSA_P256_SHA256, RevokedCertParams, SanType, SerialNumber, SignatureAlgorithm,
};
use rustls::pki_types::{CertificateDer, CertificateRevocationListDer, PrivateKeyDer};
use time::OffsetDateTime;
use x509_parser::{extensions::GeneralName, parse_x509_certificate, parse_x509_crl};

use super::{
    files::{PRIVATE, PUBLIC, write},
    holder::Holder,
};

/// Not rcgen's default, P-384, which makes each handshake many times slower.
static KEY_ALGORITHM: &SignatureAlgorithm = &PKCS_ECDSA_P256_SHA256;
const CA_LIFETIME: Duration = Duration::from_secs(5 * 365 * 86_400);
/// Certificates start this early, for peers whose clocks run behind.
const CLOCK_SKEW: Duration = Duration::from_secs(300);
const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "::1"];

pub struct Authority {
    dir: PathBuf,
    issuer: Issuer<'static, KeyPair>,
    expires: OffsetDateTime,
    /// Held so that two revocations at once cannot lose one another.
    _lock: fs::File,
}

impl Authority {
    /// Makes a CA in `dir`, with certificates for both services and one client, and signing keys.
    pub fn init(dir: &Path, hosts: &[String], lifetime: Duration) -> Result<Self> {
        ensure!(
            !Self::exists(dir),
            "{} already holds a CA; use `glovebox certs issue` or `renew`",
            dir.display()
        );
        host_names(hosts)?;
        fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))?;
        let key = KeyPair::generate_for(KEY_ALGORITHM)?;
        // A distinct name lets two CAs stand in one bundle while one replaces the other.
        let mut params = base_params(&format!("Glovebox CA {}", new_serial()?), CA_LIFETIME)?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        write(&dir.join("ca.key"), &key.serialize_pem(), PRIVATE)?;
        write(
            &dir.join("ca.pem"),
            &params.self_signed(&key)?.pem(),
            PUBLIC,
        )?;

        let authority = Self::open(dir)?;
        authority.write_revocations(Vec::new())?;
        for (name, hosts) in [("executor", hosts), ("reviewer", hosts), ("client", &[])] {
            authority.issue(&Holder::new(name)?, hosts, lifetime)?;
        }
        super::signing::ensure_standard(dir)?;
        Ok(authority)
    }

    pub fn exists(dir: &Path) -> bool {
        dir.join("ca.pem").exists()
    }

    pub fn open(dir: &Path) -> Result<Self> {
        ensure!(
            Self::exists(dir),
            "{} holds no CA; run `glovebox certs init`",
            dir.display()
        );
        let lock = fs::File::open(dir)?;
        lock.lock()?;
        let certificate = read_certificate(&dir.join("ca.pem"))?;
        Ok(Self {
            dir: dir.to_owned(),
            issuer: Issuer::from_ca_cert_der(&certificate, read_key(&dir.join("ca.key"))?)?,
            expires: parse_x509_certificate(&certificate)?
                .1
                .validity()
                .not_after
                .to_datetime(),
            _lock: lock,
        })
    }

    pub fn issue(&self, holder: &Holder, hosts: &[String], lifetime: Duration) -> Result<()> {
        let path = self.file(holder, "pem");
        ensure!(
            !path.exists(),
            "{} exists; renew it, or revoke it first",
            path.display()
        );
        ensure!(
            holder.is_service() || hosts.is_empty(),
            "--host is for `executor` and `reviewer`"
        );
        let names = if holder.is_service() {
            // For gRPC libraries that cannot check a URI SAN: a name that only this service has.
            host_names(&[hosts, &[format!("{}.glovebox.internal", holder.0)]].concat())?
        } else {
            Vec::new()
        };
        let key = KeyPair::generate_for(KEY_ALGORITHM)?;
        write(&self.file(holder, "key"), &key.serialize_pem(), PRIVATE)?;
        self.sign(holder, names, &key, lifetime)
    }

    /// Keeps the key, so that a running service sees one file change and never a mismatched pair.
    pub fn renew(&self, holder: &Holder, lifetime: Duration) -> Result<()> {
        let certificate = read_certificate(&self.file(holder, "pem"))?;
        let (_, parsed) = parse_x509_certificate(&certificate)?;
        let mut names = Vec::new();
        for name in parsed
            .subject_alternative_name()?
            .iter()
            .flat_map(|n| &n.value.general_names)
        {
            match *name {
                GeneralName::DNSName(host) => names.push(SanType::DnsName(host.try_into()?)),
                GeneralName::IPAddress(octets) => {
                    names.push(SanType::IpAddress(match <[u8; 4]>::try_from(octets) {
                        Ok(octets) => octets.into(),
                        Err(_) => <[u8; 16]>::try_from(octets)?.into(),
                    }));
                }
                _ => {}
            }
        }
        let key = rcgen::SubjectPublicKeyInfo::from_der(parsed.public_key().raw)?;
        self.sign(holder, names, &key, lifetime)
    }

    pub fn revoke(&self, holder: &Holder) -> Result<()> {
        let Ok(issued) = fs::read_dir(self.issued(holder)) else {
            bail!("this CA has no certificate for `{}` to revoke", holder.0);
        };
        let list = read_pem::<CertificateRevocationListDer>(&self.dir.join("crl.pem"))?;
        let (_, list) = parse_x509_crl(&list[0])?;
        let mut revoked: Vec<_> = list
            .iter_revoked_certificates()
            .map(|entry| revocation(entry.raw_serial(), entry.revocation_date.to_datetime()))
            .collect();
        for entry in issued {
            let certificate = read_certificate(&entry?.path())?;
            let (_, parsed) = parse_x509_certificate(&certificate)?;
            revoked.push(revocation(parsed.raw_serial(), OffsetDateTime::now_utc()));
        }
        self.write_revocations(revoked)?;
        for extension in ["pem", "key"] {
            // Either may have been moved to its holder's host.
            let _ = fs::remove_file(self.file(holder, extension));
        }
        Ok(fs::remove_dir_all(self.issued(holder))?)
    }

    /// Everyone who has a current certificate here.
    pub fn holders(&self) -> Result<Vec<Holder>> {
        let mut holders = Vec::new();
        for entry in fs::read_dir(self.dir.join("issued"))? {
            holders.push(Holder::new(&entry?.file_name().to_string_lossy())?);
        }
        holders.retain(|holder| self.file(holder, "pem").exists());
        holders.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(holders)
    }

    fn sign(
        &self,
        holder: &Holder,
        mut names: Vec<SanType>,
        key: &impl rcgen::PublicKeyData,
        lifetime: Duration,
    ) -> Result<()> {
        let mut params = base_params(&holder.0, lifetime)?;
        ensure!(
            params.not_after <= self.expires,
            "--lifetime reaches past the CA's own expiry"
        );
        names.push(SanType::URI(holder.identity().try_into()?));
        params.subject_alt_names = names;
        params.is_ca = IsCa::ExplicitNoCa;
        params.use_authority_key_identifier_extension = true;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        // One purpose each, so that a service's key is no use as a client's.
        params.extended_key_usages = vec![if holder.is_service() {
            ExtendedKeyUsagePurpose::ServerAuth
        } else {
            ExtendedKeyUsagePurpose::ClientAuth
        }];
        let pem = params.signed_by(key, &self.issuer)?.pem();
        let serial = params
            .serial_number
            .context("the certificate has no serial number")?;
        fs::create_dir_all(self.issued(holder))?;
        let record = format!("{}.pem", serial.to_string().replace(':', ""));
        write(&self.issued(holder).join(record), &pem, PUBLIC)?;
        write(&self.file(holder, "pem"), &pem, PUBLIC)
    }

    fn write_revocations(&self, revoked_certs: Vec<RevokedCertParams>) -> Result<()> {
        let list = CertificateRevocationListParams {
            this_update: OffsetDateTime::now_utc() - CLOCK_SKEW,
            // An expired revocation list would lock every caller out, and nothing renews this one
            // on a schedule.
            next_update: self.expires,
            crl_number: (revoked_certs.len() as u64 + 1).into(),
            issuing_distribution_point: None,
            revoked_certs,
            key_identifier_method: KeyIdMethod::Sha256,
        };
        write(
            &self.dir.join("crl.pem"),
            &list.signed_by(&self.issuer)?.pem()?,
            PUBLIC,
        )
    }

    fn file(&self, holder: &Holder, extension: &str) -> PathBuf {
        self.dir.join(format!("{}.{extension}", holder.0))
    }

    fn issued(&self, holder: &Holder) -> PathBuf {
        self.dir.join("issued").join(&holder.0)
    }
}

fn base_params(common_name: &str, lifetime: Duration) -> Result<CertificateParams> {
    let now = OffsetDateTime::now_utc();
    let mut params = CertificateParams::default();
    params.not_before = now - CLOCK_SKEW;
    params.not_after = now + lifetime;
    params.serial_number = Some(new_serial()?);
    params.distinguished_name = DistinguishedName::new();
    params
        .distinguished_name
        .push(DnType::CommonName, common_name);
    Ok(params)
}

fn new_serial() -> Result<SerialNumber> {
    let mut bytes = [0; 12];
    let random = glovebox_common::tls::provider().secure_random;
    random.fill(&mut bytes).map_err(rustls::Error::from)?;
    // Positive, and with no leading zero, so that it has one encoding.
    bytes[0] = bytes[0] & 0x3f | 0x40;
    Ok(SerialNumber::from_slice(&bytes))
}

fn host_names(hosts: &[String]) -> Result<Vec<SanType>> {
    for host in hosts {
        let usable = rustls::pki_types::ServerName::try_from(host.trim_start_matches("*."));
        ensure!(
            usable.is_ok(),
            "{} is not a host name or an IP address",
            text::quote(host)
        );
    }
    let all: Vec<String> = LOOPBACK
        .map(String::from)
        .into_iter()
        .chain(hosts.to_vec())
        .collect();
    Ok(CertificateParams::new(all)?.subject_alt_names)
}

fn revocation(serial: &[u8], revocation_time: OffsetDateTime) -> RevokedCertParams {
    RevokedCertParams {
        serial_number: SerialNumber::from_slice(serial),
        revocation_time,
        reason_code: None,
        invalidity_date: None,
    }
}

fn read_certificate(path: &Path) -> Result<CertificateDer<'static>> {
    Ok(read_pem(path)?.swap_remove(0))
}

fn read_key(path: &Path) -> Result<KeyPair> {
    Ok(KeyPair::try_from(&read_pem::<PrivateKeyDer>(path)?[0])?)
}
