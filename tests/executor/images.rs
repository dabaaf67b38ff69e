//! Languages and images that an operator adds, and the pool's life as images change.

use std::fs;

use tempfile::TempDir;

use crate::{
    calls::{echo_batch, judge, open_session},
    prelude::*,
};

/// A tag that only this test uses. It is removed on drop.
struct Tag(String);

impl Tag {
    fn new(name: &str) -> Self {
        Self(format!("glovebox-test-{}/{name}", std::process::id()))
    }

    /// Makes it an image of nothing but the files in `root`.
    fn import(&self, root: &std::path::Path) {
        let archive = tempfile::NamedTempFile::new().unwrap();
        succeed(
            command("tar")
                .arg("-cf")
                .arg(archive.path())
                .arg("-C")
                .arg(root)
                .arg("."),
        );
        docker(&["import", archive.path().to_str().unwrap(), &self.0]);
    }
}

impl Drop for Tag {
    fn drop(&mut self) {
        let _ = command("docker").args(["rmi", "--force", &self.0]).output();
    }
}

/// An image with musl's loader and one program, which prints `word` and then the file it is given.
fn import_musl_program(tag: &Tag, word: &str) {
    let root = TempDir::new().unwrap();
    let source = root.path().join("show.c");
    let code = "#include <stdio.h>\nint main(int c, char **v) { char line[99]; \
                printf(\"%s %s\", WORD, fgets(line, sizeof line, fopen(v[1], \"r\"))); }";
    fs::write(&source, code).unwrap();
    succeed(
        command("musl-gcc")
            .arg(format!("-DWORD=\"{word}\""))
            .arg(source)
            .arg("-o")
            .arg(root.path().join("show")),
    );
    let loader = format!("lib/ld-musl-{}.so.1", std::env::consts::ARCH);
    fs::create_dir(root.path().join("lib")).unwrap();
    fs::copy(format!("/{loader}"), root.path().join(&loader)).unwrap();
    tag.import(root.path());
}

fn show_language(tag: &Tag) -> String {
    format!(
        "[languages.show]\nimage = '{}'\nsnippet = 'text'\nrun = ['/show', '{{entry}}']\n",
        tag.0
    )
}

#[tokio::test]
async fn an_image_with_no_shell_and_another_libc_works_and_the_pool_follows_its_tag() {
    let tag = Tag::new("musl");
    let executor = Executor::start(&format!("{}[pool]", show_language(&tag)));
    let missing = executor.refusal(snippet("show", "text")).await;
    expect_status(
        &missing,
        Code::FailedPrecondition,
        "glovebox images build show",
    );

    import_musl_program(&tag, "old");
    let shown = async || executor.run(snippet("show", "text")).await.ok();
    let found = async || {
        run(&mut executor.stub().await, snippet("show", "text"))
            .await
            .is_ok()
    };
    eventually("the image is found", found).await;
    assert_eq!(shown().await, "old text");
    let old = Tag(docker(&["images", "--quiet", &tag.0]).trim().into());

    import_musl_program(&tag, "new");
    eventually("runs use the new image", async || {
        shown().await == "new text"
    })
    .await;
    let filter = format!("ancestor={}", old.0);
    let drained = async || docker(&["ps", "--all", "--quiet", "--filter", &filter]).is_empty();
    eventually("the old containers are gone", drained).await;
}

#[tokio::test]
async fn a_warm_language_has_containers_ready_and_a_dead_one_is_never_served() {
    let executor =
        Executor::start("[pool]\nwarm = ['python']\nmin_ready = 1\nmax_ready = 1\nmax_shapes = 2");
    let label = format!("label=dev.glovebox.instance={}", executor.instance);
    // The self-test's container is of another image.
    let image = "--filter=ancestor=glovebox/python";
    let running = || docker(&["ps", "--quiet", image, "--filter", &label]);
    eventually("a container is ready", async || !running().is_empty()).await;
    docker(&["kill", running().trim()]);
    assert_eq!(executor.run(python("print('fine')")).await.ok(), "fine\n");
}

#[tokio::test]
async fn a_warm_up_holds_up_no_run_and_leaves_it_nothing() {
    let executor = Executor::start(
        "languages.bash.warm_up = ['bash', '-c', 'touch /tmp/a b; sleep 600 & sleep 600']\n\
         [pool]\nwarm = ['bash']\nmin_ready = 1\nmax_ready = 1",
    );
    // Only engines whose containers do not share a file cache warm them up.
    let expected = !docker(&["info", "--format", "{{.Driver}}"]).starts_with("overlay");
    let is_ready = |id: &String| {
        let processes = command("docker").args(["top", id]).output().unwrap();
        processes.status.success() && stdout(&processes).contains("sleep 600") == expected
    };
    eventually("a container is ready", async || {
        executor.containers().iter().any(is_ready)
    })
    .await;
    let look = bash("ls -A . /tmp; processes=(/proc/[0-9]*); echo ${#processes[@]}");
    assert_eq!(executor.run(look).await.ok(), ".:\nmain.sh\n\n/tmp:\n2\n");
}

#[test]
fn an_image_that_was_built_elsewhere_is_used_as_it_is() {
    let tag = Tag::new("loaded/bash");
    docker(&["tag", "glovebox/bash", &tag.0]);
    let prefix = tag.0.trim_end_matches("/bash");
    let mut run = glovebox();
    run.env("GLOVEBOX_EXECUTOR__IMAGES__PREFIX", prefix).args([
        "run",
        "-l",
        "bash",
        "--wall-time",
        "80s",
        "-c",
        "echo here",
    ]);
    assert_eq!(succeed(&mut run), "here\n");
    let base = format!("{prefix}/base");
    assert_eq!(docker(&["images", "--quiet", &base]), "");
}

#[tokio::test]
async fn a_server_builds_a_missing_image_if_it_is_told_to() {
    let own = |name: &str| format!("test-{}-{name}", std::process::id());
    let names = ["run", "batch", "checker", "session"].map(own);
    let _tags = names.each_ref().map(|name| Tag(format!("glovebox/{name}")));
    let broken = own("broken");
    let mut languages =
        format!("[languages.{broken}]\nextends = 'bash'\nrecipe.setup = ['echo no luck; false']\n");
    for name in &names {
        languages +=
            &format!("[languages.{name}]\nextends = 'bash'\nrecipe.files.name = '{name}'\n");
    }
    let [for_run, for_batch, for_checker, for_session] = &names;
    let show = "cat /opt/glovebox/name";

    let refusal = Executor::start(&languages)
        .refusal(snippet(for_run, show))
        .await;
    expect_status(&refusal, Code::FailedPrecondition, "glovebox images build");

    let executor = Executor::start(&format!("images.build_on_demand = true\n{languages}"));
    let shown = async || executor.run(snippet(for_run, show)).await.ok();
    assert_eq!(
        tokio::join!(shown(), shown()),
        (for_run.clone(), for_run.clone())
    );

    let stub = executor.stub().await;
    let batch = pb::ExecuteBatchRequest {
        checker: Some(program(for_checker, "cmp \"$2\" \"$3\"")),
        ..echo_batch(program(for_batch, show), &[for_batch])
    };
    assert_eq!(judge(&stub, batch).await.unwrap().1.passed, 1);
    open_session(&stub, for_session).await.unwrap();

    let refusal = executor.refusal(snippet(&broken, ":")).await;
    expect_status(&refusal, Code::FailedPrecondition, "no luck");
}

#[tokio::test]
async fn an_operator_adds_debian_and_pip_packages_and_updates_them() {
    let dir = TempDir::new().unwrap();
    let (base, extended) = (Tag::new("base"), Tag::new("extra"));
    let _system = Tag::new("base:system");
    // Python's image stands in for Debian's, so that this does not install Python again.
    let config = format!(
        "[images]\nbase = 'glovebox/python'\nprefix = '{}'\n\
         [languages.extra]\nsnippet = 'main.py'\nrun = ['python3', '{{entry}}']\n\
         recipe = {{ packages = ['python3-six'], pip = ['iniparse'] }}\n\
         [languages.plain]\nsnippet = 'a'\nrun = ['true']",
        base.0.trim_end_matches("/base")
    );
    let path = dir.path().join("executor.toml");
    fs::write(&path, &config).unwrap();
    let images = |args: &[&str]| {
        succeed(
            glovebox()
                .arg("images")
                .args(args)
                .arg("--config")
                .arg(&path),
        )
    };
    let row = |name: &str| {
        let rows = images(&["list"]);
        let row = rows.lines().find(|row| row.starts_with(name)).unwrap();
        row.split_whitespace().map(String::from).collect::<Vec<_>>()
    };
    assert_eq!(row("extra")[2..], ["not", "built"]);
    images(&["build", "extra"]);
    let run = Executor::start(&config)
        .run(snippet("extra", "import six, iniparse; print('there')"))
        .await;
    assert_eq!(run.ok(), "there\n");
    assert_eq!(row("extra").last().unwrap(), "min");
    drop(extended);

    let _plain = Tag::new("plain");
    images(&["build", "plain"]);
    let first = row("plain")[2].clone();
    images(&["build", "plain"]);
    assert_eq!(row("plain")[2], first);
    images(&["update", "plain"]);
    assert_ne!(row("plain")[2], first);
    drop(Tag(first));
}
