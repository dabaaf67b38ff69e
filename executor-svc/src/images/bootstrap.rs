//! Makes the base image with `debootstrap`, for an engine that reaches no registry.

use std::{io, path::Path, process::Stdio};

use bollard::{body_try_stream, query_parameters::CreateImageOptions};
use futures_util::TryStreamExt;
use glovebox_common::text::error_chain;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
};
use tokio_util::io::ReaderStream;

use super::Builder;
use crate::engine::Image;

const ARCHIVE_CHUNK_BYTES: usize = 256 << 10;

impl Builder<'_> {
    /// `base_tag` names the work in the progress. An earlier bootstrap is used again, since the
    /// base is upgraded on top of it anyway.
    pub(super) async fn bootstrap(&self, base_tag: &str) -> Result<Image, String> {
        let suite = &self.settings.suite;
        let tag = format!("{base_tag}:bootstrap-{suite}");
        if let Some(image) = self
            .engine
            .image(&tag)
            .await
            .map_err(|error| error.to_string())?
        {
            return Ok(image);
        }
        if !rustix::process::geteuid().is_root() {
            return Err("that needs root; run `glovebox images build` once with sudo".into());
        }
        // /tmp is often mounted nodev or noexec, which debootstrap cannot work on.
        let root = tempfile::tempdir_in("/var/tmp").map_err(|error| error.to_string())?;
        let tree = root.path().join("root");
        self.debootstrap(base_tag, &tree)
            .await
            .map_err(|error| match error.kind() {
                io::ErrorKind::NotFound => "install the package `debootstrap`".into(),
                _ => error.to_string(),
            })?;
        // debootstrap names the main archive alone, and security fixes come from its sibling.
        let sources = tree.join("etc/apt/sources.list");
        let main = std::fs::read_to_string(&sources).map_err(|error| error.to_string())?;
        let security = main.replace(
            &format!("/debian {suite} "),
            &format!("/debian-security {suite}-security "),
        );
        if security != main {
            std::fs::write(&sources, main + &security).map_err(|error| error.to_string())?;
        }
        (self.progress)(base_tag, "importing");
        self.import(&tree, &tag)
            .await
            .map_err(|error| error_chain(&*error))?;
        self.existing(&tag).await.map_err(|error| error.to_string())
    }

    async fn debootstrap(&self, base_tag: &str, tree: &Path) -> io::Result<()> {
        let mut child = Command::new("debootstrap")
            .args(["--variant=minbase", &self.settings.suite])
            .arg(tree)
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()?;
        let mut lines =
            BufReader::new(child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?).lines();
        let mut last = String::new();
        while let Some(line) = lines.next_line().await? {
            (self.progress)(base_tag, &line);
            last = line;
        }
        if child.wait().await?.success() {
            Ok(())
        } else {
            Err(io::Error::other(format!("debootstrap: {last}")))
        }
    }

    async fn import(
        &self,
        tree: &Path,
        tag: &str,
    ) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        // debootstrap copies the host's name and resolver in, and no sandbox should see those.
        let left_out = [
            "./etc/hostname",
            "./etc/resolv.conf",
            "./var/cache/apt/archives/*.deb",
            "./var/lib/apt/lists/*_*",
        ];
        let mut tar = Command::new("tar")
            .args(left_out.map(|path| format!("--exclude={path}")))
            .args(["--numeric-owner", "-c", "-C"])
            .args([tree, Path::new(".")])
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()?;
        let archive = ReaderStream::with_capacity(
            tar.stdout.take().ok_or("tar has no stdout")?,
            ARCHIVE_CHUNK_BYTES,
        );
        let options = CreateImageOptions {
            from_src: Some("-".into()),
            repo: Some(tag.into()),
            ..Default::default()
        };
        let docker = self.docker();
        docker
            .create_image(Some(options), Some(body_try_stream(archive)), None)
            .try_collect::<Vec<_>>()
            .await?;
        if tar.wait().await?.success() {
            Ok(())
        } else {
            Err("tar failed".into())
        }
    }
}
