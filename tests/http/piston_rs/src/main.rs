//! Calls the service through `piston_rs`, and prints what `../clients.rs` expects.

use std::{env, error::Error};

use piston_rs::{Client, Executor, File};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let url = env::var("SERVICE_URL")? + "/api/v2/piston";
    let client = Client::with_url_and_key(&url, &env::var("SERVICE_TOKEN")?);
    let runtimes = client.fetch_runtimes().await?;
    let is_listed = runtimes.iter().any(|it| it.language == "python");
    println!("python is listed: {is_listed}");

    let request = |language: &str, code: &str| {
        let executor = Executor::new().set_language(language);
        let executor = executor.add_file(File::default().set_content(code));
        executor.set_run_timeout(80_000)
    };
    let echo = request("python", "import sys; print(input(), sys.argv[1])");
    let ran = client.execute(&echo.set_stdin("in").add_arg("arg")).await?;
    println!("{} {:?} {:?}", ran.status, ran.run.code, ran.run.stdout);
    let broken = client.execute(&request("rust", "fn main() { x }")).await?;
    let compiled = broken.compile.ok_or("there is no compile stage")?.is_ok();
    println!("{} compiled: {compiled}", broken.status);
    let unknown = client.execute(&request("cobol", "x")).await?;
    println!("{} {:?}", unknown.status, unknown.run.code);
    Ok(())
}
