//! The build context that makes Debian out of its packages, for an engine that reaches no registry.
//!
//! The packages are only unpacked here, into an archive. They are installed inside the build's
//! container, so nothing on this machine needs root.

use std::{
    collections::HashSet,
    fs, io,
    path::{Path, PathBuf},
};

use tar::{Archive, Builder, EntryType, Header};
use tokio::process::Command;

use super::{context::Context, mirror::Download};

/// Links into /usr. Before Debian 13, packages still name files by them.
const MERGED_DIRECTORIES: [&str; 4] = ["bin", "lib", "lib64", "sbin"];
/// The essential packages description once they are unpacked, so dpkg can install them in any order. No
/// service may start in a build.
const INSTALL: &str = "export DEBIAN_FRONTEND=noninteractive && \
    printf '#!/bin/sh\\nexit 101\\n' > /usr/sbin/policy-rc.d && chmod 755 /usr/sbin/policy-rc.d && \
    dpkg --install --force-depends --force-unsafe-io /bootstrap/base-passwd_*.deb && \
    dpkg --install --force-depends --force-unsafe-io /bootstrap/*.deb && \
    apt-get check && mv /bootstrap/sources.list /etc/apt/ && rm -r /bootstrap";

/// A second stage would make the image smaller, but cannot be copied into under `userns-remap`.
pub async fn context(download: &Download) -> io::Result<Context> {
    let mut context = Context::on("scratch");
    context.add_file("root.tar", unpack(&download.packages).await?);
    context.add_file("packages/sources.list", download.sources.clone());
    for (path, name) in download
        .packages
        .iter()
        .filter_map(|path| Some((path, path.file_name()?)))
    {
        context.add_file(format!("packages/{}", name.display()), fs::read(path)?);
    }
    context.add_step("ADD root.tar /");
    context.add_step("COPY packages/ /bootstrap/");
    let description = format!("installing {} packages", download.packages.len());
    context.add_script(description, INSTALL, &[]);
    Ok(context)
}

/// The files of all `packages`, as one tar archive.
async fn unpack(packages: &[PathBuf]) -> io::Result<Vec<u8>> {
    let mut root = Builder::new(Vec::new());
    let mut written = HashSet::new();
    for name in MERGED_DIRECTORIES {
        let mut header = Header::new_gnu();
        header.set_entry_type(EntryType::Symlink);
        header.set_size(0);
        root.append_link(&mut header, name, format!("usr/{name}"))?;
    }
    for package in packages {
        let mut extract = Command::new("dpkg-deb");
        let files = extract.arg("--fsys-tarfile").arg(package).output().await;
        let files = files.map_err(|error| io::Error::other(format!("dpkg-deb: {error}")))?;
        if !files.status.success() {
            return Err(io::Error::other(String::from_utf8_lossy(&files.stderr)));
        }
        for entry in Archive::new(&files.stdout[..]).entries()? {
            let entry = entry?;
            let mut header = entry.header().clone();
            let Some(path) = merged(&entry.path()?).filter(|path| written.insert(path.clone()))
            else {
                continue;
            };
            match entry.link_name()? {
                Some(target) if header.entry_type().is_hard_link() => {
                    root.append_link(&mut header, path, merged(&target).unwrap_or_default())?
                }
                Some(target) => root.append_link(&mut header, path, target)?,
                None => root.append_data(&mut header, path, entry)?,
            }
        }
    }
    root.into_inner()
}

/// Where a package's file goes. The root and the merged directories themselves go nowhere.
fn merged(path: &Path) -> Option<PathBuf> {
    let path = path.strip_prefix(".").unwrap_or(path);
    let mut names = path.iter();
    let first = names.next()?;
    if MERGED_DIRECTORIES.iter().any(|name| first == *name) {
        names.next().map(|_| Path::new("usr").join(path))
    } else {
        Some(path.to_owned())
    }
}
