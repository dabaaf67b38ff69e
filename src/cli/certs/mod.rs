//! `glovebox certs`: a small certificate authority kept in one directory.

mod authority;
mod files;
mod holder;
mod signing;

use std::{path::PathBuf, process::ExitCode};

use clap::Subcommand;
use glovebox_common::units::TimeSpan;

pub use self::{
    authority::Authority,
    files::{PRIVATE, write},
    holder::Holder,
};

#[derive(clap::Args)]
pub struct Args {
    /// The directory that holds the CA and what it has issued
    #[arg(long, global = true, default_value = "certs")]
    dir: PathBuf,
    /// How long a new or renewed certificate is valid
    #[arg(long, global = true, default_value = "30d")]
    lifetime: TimeSpan,
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Make a CA, certificates for both services and a client named `client`, and signing keys
    Init {
        /// A name or address that the services are reached at, besides localhost
        #[arg(long = "host")]
        hosts: Vec<String>,
    },
    /// Issue NAME.pem and NAME.key: for a service if NAME is `executor` or `reviewer`, else for a client
    Issue {
        name: String,
        /// A name or address that the service is reached at, besides localhost
        #[arg(long = "host")]
        hosts: Vec<String>,
    },
    /// Renew certificates, keeping their keys and names; with no NAME, renew all of them
    Renew { names: Vec<String> },
    /// Revoke every certificate ever issued to NAME, by adding it to crl.pem
    Revoke { name: String },
    /// Make signing/NAME.key and signing/NAME.pub, to sign audit records or clearances
    SigningKey { name: String },
}

pub fn run(
    Args {
        dir,
        lifetime,
        action,
    }: Args,
) -> anyhow::Result<ExitCode> {
    let lifetime = lifetime.0;
    match action {
        Action::Init { hosts } => {
            Authority::init(&dir, &hosts, lifetime)?;
            println!(
                "Made a CA, three certificates and three signing keys in {}. Keep ca.key off the services' hosts.",
                dir.display()
            );
        }
        Action::Issue { name, hosts } => {
            let holder = Holder::new(&name)?;
            Authority::open(&dir)?.issue(&holder, &hosts, lifetime)?;
            println!("Issued {name}.pem and {name}.key for {}", holder.identity());
        }
        Action::Renew { names } => {
            let authority = Authority::open(&dir)?;
            let holders = match names.as_slice() {
                [] => authority.holders()?,
                names => names
                    .iter()
                    .map(|name| Holder::new(name))
                    .collect::<Result<_, _>>()?,
            };
            for holder in holders {
                authority.renew(&holder, lifetime)?;
                println!("Renewed {}", holder.identity());
            }
        }
        Action::Revoke { name } => {
            Authority::open(&dir)?.revoke(&Holder::new(&name)?)?;
            println!("Revoked {name}. It takes effect where server.tls.crl names the new crl.pem.");
        }
        Action::SigningKey { name } => {
            signing::create(&dir, &name)?;
            println!("Made signing/{name}.key and signing/{name}.pub");
        }
    }
    Ok(ExitCode::SUCCESS)
}
