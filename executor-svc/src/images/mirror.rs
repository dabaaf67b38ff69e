//! Downloads the packages of a minimal Debian with this machine's own tools, which check Debian's
//! signatures. Neither tool needs root for that.

use std::{
    fs, io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Stdio,
};

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    process::Command,
};

const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";
/// Where both tools leave what they download.
const ARCHIVES: &str = "var/cache/apt/archives";
/// Debian's minimal system, and the certificates for a mirror that speaks HTTPS.
const MINIMAL_SYSTEM: [&str; 4] = [
    "?essential",
    "?priority(required)",
    "apt",
    "ca-certificates",
];

pub struct Download {
    pub packages: Vec<PathBuf>,
    /// The image's own `sources.list`.
    pub sources: String,
}

/// Downloads `suite` into the empty `directory`. `show` is told each line that a tool prints.
pub async fn download(
    suite: &str,
    directory: &Path,
    show: &(dyn Fn(&str) + Sync),
) -> io::Result<Download> {
    let (mirror, security) = if Path::new(KEYRING).exists()
        && let Some(mirrors) = configured_mirrors().await
    {
        with_apt(suite, &mirrors.main, directory, show).await?;
        (mirrors.main, mirrors.security)
    } else {
        let mirror = with_debootstrap(suite, directory, show).await?;
        let security = format!("{mirror}-security");
        (mirror, Some(security))
    };
    let mut sources = format!("deb {mirror} {suite} main\n");
    sources.extend(security.map(|mirror| format!("deb {mirror} {suite}-security main\n")));

    let mut packages = Vec::new();
    for entry in fs::read_dir(directory.join(ARCHIVES))? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "deb") {
            packages.push(path);
        }
    }
    packages.sort();
    Ok(Download { packages, sources })
}

#[derive(Debug, PartialEq, Eq)]
struct Mirrors {
    main: String,
    security: Option<String>,
}

/// The mirrors of Debian that this machine's apt uses. A machine that reaches no registry often
/// reaches no other mirror either.
async fn configured_mirrors() -> Option<Mirrors> {
    let mut list = Command::new("apt-get");
    list.args(["indextargets", "--no-release-info"])
        .args(["--format", "$(RELEASE) $(REPO_URI)"])
        .args(["Created-By: Packages", "Component: main"]);
    choose_mirrors(&run(&mut list, &|_| {}).await.ok()?)
}

/// `listing` has a release and an address on each line. Debian's own sources are told from other
/// publishers' by its habit of naming a release beside its `-updates` or `-security`.
fn choose_mirrors(listing: &str) -> Option<Mirrors> {
    let sources: Vec<(&str, String)> = listing
        .lines()
        .filter_map(|line| line.split_once(' '))
        .filter_map(|(release, uri)| Some((release, web_address(uri)?)))
        .filter(|(_, address)| !address.contains("ubuntu"))
        .collect();
    let ending_in = |suffix: &str| sources.iter().find(|(name, _)| name.ends_with(suffix));
    let main = ending_in("-updates").or_else(|| {
        sources
            .iter()
            .find(|(_, address)| address.ends_with("/debian"))
    })?;
    Some(Mirrors {
        main: main.1.clone(),
        security: ending_in("-security").map(|(_, address)| address.clone()),
    })
}

/// An address that apt can use inside an image, where every program can read it: so none with a
/// password. Debian's cloud images keep theirs in a file.
fn web_address(uri: &str) -> Option<String> {
    let uri = uri.trim_end_matches('/');
    let list = match uri.strip_prefix("mirror+file:") {
        Some(path) => fs::read_to_string(path).ok()?,
        None => uri.to_owned(),
    };
    list.lines()
        .filter_map(|line| line.split_whitespace().next())
        .find(|address| address.starts_with("http") && !address.contains('@'))
        .map(|address| address.trim_end_matches('/').to_owned())
}

/// apt keeps this machine's proxy settings, and touches none of its lists, packages or hooks.
async fn with_apt(
    suite: &str,
    mirror: &str,
    directory: &Path,
    show: &(dyn Fn(&str) + Sync),
) -> io::Result<()> {
    // Under root, apt downloads as a user of its own.
    fs::set_permissions(directory, fs::Permissions::from_mode(0o755))?;
    for part in ["lists/partial", "none", &format!("{ARCHIVES}/partial")] {
        fs::create_dir_all(directory.join(part))?;
    }
    let source = format!("deb [signed-by={KEYRING}] {mirror} {suite} main\n");
    fs::write(directory.join("sources.list"), source)?;
    fs::write(directory.join("status"), "")?;
    let root = directory.display();
    let settings = format!(
        r#"#clear APT::Update;
        #clear APT::Architectures;
        #clear APT::Default-Release;
        APT {{ Update::Error-Mode "any"; Install-Recommends "false"; Install-Suggests "false"; }};
        Acquire {{ Languages "none"; Retries "3"; }};
        Debug::NoLocking "true";
        Dir::Cache "{root}/var/cache/apt";
        Dir::State {{ lists "{root}/lists"; status "{root}/status"; extended_states "{root}/marks"; }};
        Dir::Etc {{ sourcelist "{root}/sources.list"; sourceparts "{root}/none"; }};
        Dir::Etc {{ preferences "{root}/status"; preferencesparts "{root}/none"; }};
        Dir::Log "{root}/none";
        "#
    );
    let settings_file = directory.join("apt.conf");
    fs::write(&settings_file, settings)?;
    let apt = || {
        let mut command = Command::new("apt-get");
        command.arg("-qy").arg("--config-file").arg(&settings_file);
        command
    };
    run(apt().arg("update"), show).await?;
    let mut install = apt();
    install.args(["install", "--download-only"]);
    run(install.args(MINIMAL_SYSTEM), show).await.map(drop)
}

/// For other distributions. Gives the mirror, which is debootstrap's own choice.
async fn with_debootstrap(
    suite: &str,
    directory: &Path,
    show: &(dyn Fn(&str) + Sync),
) -> io::Result<String> {
    // It is in /usr/sbin, which only root's PATH has.
    let path = format!("{}:/usr/sbin", std::env::var("PATH").unwrap_or_default());
    let mut command = Command::new("debootstrap");
    command
        .env("PATH", path)
        .args(["--download-only", "--variant=minbase", suite])
        .arg(directory);
    let printed = run(&mut command, show).await.map_err(|error| {
        if error.kind() == io::ErrorKind::NotFound {
            io::Error::other(
                "this machine's apt names no mirror of Debian, and `debootstrap` is not installed",
            )
        } else {
            error
        }
    })?;
    printed
        .lines()
        .find_map(|line| line.strip_prefix("I: Checking component main on "))
        .map(|mirror| mirror.trim_end_matches("...").to_owned())
        .ok_or(io::Error::other("debootstrap did not name its mirror"))
}

/// Gives what `command` printed. If it fails, the error has the end of its output.
async fn run(command: &mut Command, show: &(dyn Fn(&str) + Sync)) -> io::Result<String> {
    let mut child = command
        .env("LC_ALL", "C")
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()?;
    let pipes = child.stdout.take().zip(child.stderr.take());
    let (stdout, mut stderr) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
    let (mut printed, mut errors) = (String::new(), String::new());
    let follow = async {
        let mut lines = BufReader::new(stdout).lines();
        while let Some(line) = lines.next_line().await? {
            show(&line);
            printed.extend([&line, "\n"]);
        }
        Ok(())
    };
    tokio::try_join!(follow, stderr.read_to_string(&mut errors))?;
    if child.wait().await?.success() {
        return Ok(printed);
    }
    let program = command.as_std().get_program().display();
    let last = printed.lines().last().unwrap_or_default();
    let words = format!("{program} failed:\n{last}\n{errors}");
    Err(io::Error::other(words.trim_end()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mirrors(main: &str, security: Option<&str>) -> Option<Mirrors> {
        Some(Mirrors {
            main: main.into(),
            security: security.map(Into::into),
        })
    }

    #[test]
    fn debians_mirrors_are_told_from_other_publishers() {
        let listing = "stable https://vendor.example/debian/\n\
                       bookworm http://cache.example/main/\n\
                       bookworm-updates http://cache.example/main/\n\
                       bookworm-security http://cache.example/fixes/\n";
        assert_eq!(
            choose_mirrors(listing),
            mirrors(
                "http://cache.example/main",
                Some("http://cache.example/fixes")
            )
        );
        assert_eq!(
            choose_mirrors("nodistro https://vendor.example/x/\nsid http://m.example/debian/"),
            mirrors("http://m.example/debian", None)
        );
    }

    #[test]
    fn ubuntu_and_addresses_with_a_password_are_not_used() {
        assert_eq!(
            choose_mirrors("noble-updates http://m.example/ubuntu/"),
            None
        );
        assert_eq!(choose_mirrors("sid http://user@m.example/debian/"), None);
    }

    #[test]
    fn a_list_of_mirrors_in_a_file_gives_its_first() {
        let list = tempfile::NamedTempFile::new().unwrap();
        fs::write(&list, "# ours\nhttps://m.example/debian\tpriority:1\n").unwrap();
        let listing = format!("trixie mirror+file:{}/", list.path().display());
        assert_eq!(
            choose_mirrors(&listing),
            mirrors("https://m.example/debian", None)
        );
    }
}
