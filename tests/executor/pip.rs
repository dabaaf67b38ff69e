//! pip and venv in sessions, with wheels that the tests make.

use std::io::{Cursor, Write};

use axum::{Router, response::Html, routing::get};
use zip::{ZipWriter, write::SimpleFileOptions};

use crate::{network::host_address, notebooks::Notebook, prelude::*};

/// A package with one module, and a command of the same name that prints `NAME VERSION`.
fn wheel(name: &str, version: u32, requires: Option<&str>) -> pb::SourceFile {
    let requires = requires.map_or(String::new(), |it| format!("Requires-Dist: {it}\n"));
    let info = |file| format!("{name}-{version}.dist-info/{file}");
    let files = [
        (
            format!("{name}.py"),
            format!("def main(): print('{name} {version}')"),
        ),
        (
            info("METADATA"),
            format!("Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{requires}"),
        ),
        (
            info("WHEEL"),
            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n".into(),
        ),
        (
            info("entry_points.txt"),
            format!("[console_scripts]\n{name} = {name}:main\n"),
        ),
        (info("RECORD"), String::new()),
    ];
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (path, content) in files {
        archive
            .start_file(path, SimpleFileOptions::default())
            .unwrap();
        archive.write_all(content.as_bytes()).unwrap();
    }
    let path = format!("wheels/{name}-{version}-py3-none-any.whl");
    file(&path, archive.finish().unwrap().into_inner())
}

fn with_wheels(request: pb::ExecuteRequest) -> pb::ExecuteRequest {
    // The image has Debian's iniconfig.
    let wheels = [
        wheel("alpha", 1, None),
        wheel("alpha", 2, None),
        wheel("beta", 1, Some("alpha")),
        wheel("iniconfig", 99, None),
    ];
    request.with_program(|program| program.files.extend(wheels))
}

#[tokio::test]
async fn uploaded_wheels_install_into_the_running_interpreter() {
    let executor = Executor::start("");
    let notebook = Notebook::open(&executor, "python", false).await;
    let code = "import subprocess\n\
                subprocess.check_call('pip install -q wheels/alpha-1-*.whl wheels/ini*', shell=True)\n\
                import alpha, iniconfig; alpha.main(); iniconfig.main()\n!alpha";
    assert_eq!(
        notebook.shown_by(with_wheels(snippet("", code))).await,
        "alpha 1\niniconfig 99\nalpha 1\n"
    );

    let code =
        "%pip install -q --no-index --find-links wheels beta alpha>=2\nimport beta; beta.main()";
    let upgraded = notebook.send(snippet("", code)).await;
    assert_eq!(upgraded.ok(), "beta 1\n");
    assert!(
        upgraded.err().contains("alpha was imported before"),
        "{upgraded:?}"
    );

    // Nothing is looked up: the name is refused first.
    let offline = "%pip install --index-url https://index.invalid missing";
    let error = notebook.error(offline).await;
    assert!(
        error.contains("This sandbox has no network") && !error.contains("Retrying"),
        "{error}"
    );
    let other = "python -c 'import alpha; alpha.main()'; test ! -e ~/.cache";
    assert_eq!(notebook.send(bash(other)).await.ok(), "alpha 2\n");
}

#[tokio::test]
async fn a_project_and_a_virtual_environment_install_with_no_network() {
    let executor = Executor::start("");
    let notebook = Notebook::open(&executor, "python", true).await;
    notebook.shown("import os").await;
    let script = "set -e; export PIP_NO_INDEX=1\n\
        mkdir -p project/src; echo 'def main(): print(\"own\")' >project/src/own.py\n\
        printf '%s\\n' '[build-system]' 'requires = [\"setuptools\", \"wheel\"]' '[project]' 'name = \"own\"' \
        'version = \"1\"' 'scripts.own = \"own:main\"' >project/pyproject.toml\n\
        python -m pip install -q -e project; own\n\
        python -m venv env; . env/bin/activate; pip install -q --find-links wheels beta; alpha\n\
        deactivate; ! command -v alpha";
    let installed = notebook.send(with_wheels(bash(script))).await;
    assert_eq!(
        (&*installed.ok(), &*installed.err()),
        ("own\nalpha 2\n", "")
    );
    assert_eq!(notebook.shown("import own; own.main()").await, "own\n");

    // Without `src`, setuptools installs an import hook, which is no module of the user's.
    let flat = "!mkdir -p other/flat; touch other/flat/__init__.py; sed s/own/flat/ project/pyproject.toml >other/pyproject.toml\n\
        %pip install -q --no-index -e other\n\
        import flat";
    let installed = notebook.send(snippet("", flat)).await;
    assert_eq!((&*installed.ok(), &*installed.err()), ("", ""));
}

#[tokio::test]
async fn packages_install_from_an_index_through_a_named_network() {
    need_images(&["proxy"]);
    let mut index = Router::new();
    for (name, requires) in [("alpha", None), ("beta", Some("alpha"))] {
        let pb::SourceFile { path, content, .. } = wheel(name, 1, requires);
        let page = Html(format!("<a href='/{path}'>{name}</a>"));
        index = index
            .route(&format!("/simple/{name}/"), get(async || page))
            .route(&format!("/{path}"), get(async || content));
    }
    let host = host_address();
    let listener = tokio::net::TcpListener::bind("0.0.0.0:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    let server = tokio::spawn(axum::serve(listener, index).into_future());

    let executor = Executor::start(&format!(
        "[networks.index]\ncallers = ['*']\nallow = ['{host}']\nallow_private = ['{host}/32']\n\
         ports = [{port}]\n[languages.python.env]\n\
         PIP_INDEX_URL = 'http://{host}:{port}/simple'\nPIP_TRUSTED_HOST = '{host}'"
    ));
    let request = pb::CreateSessionRequest {
        language: "python".into(),
        network: "index".into(),
        live: true,
        ..Default::default()
    };
    let notebook = Notebook::create(&executor, request).await;
    let shown = notebook.shown("!pip install -q alpha\nimport alpha; alpha.main()");
    assert_eq!(shown.await, "alpha 1\n");
    let installed = notebook.send(bash("pip install -q beta && beta")).await;
    assert_eq!((&*installed.ok(), &*installed.err()), ("beta 1\n", ""));
    server.abort();
}
