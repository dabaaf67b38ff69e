//! Streams a run, and asks for a review of the Python file that is its argument.

use std::{error::Error, io::Write};

use glovebox_client::{Replicas, Service, Target, pb, pb::execute_response::Event};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let mut executor = glovebox_client::executor(connect(Service::Executor)?);
    let request = pb::ExecuteRequest {
        program: Some(pb::Program {
            language: "python".into(),
            code: "print(6 * 7)".into(),
            ..Default::default()
        }),
        ..Default::default()
    };
    let mut events = executor.execute(request).await?.into_inner();
    while let Some(response) = events.message().await? {
        match response.event {
            Some(Event::Stdout(bytes)) => std::io::stdout().write_all(&bytes)?,
            Some(Event::Result(end)) => {
                println!("{} {}", end.outcome().as_str_name(), end.exit_code());
            }
            _ => {}
        }
    }

    let mut reviewer = glovebox_client::reviewer(connect(Service::Reviewer)?);
    let path = std::env::args().nth(1).ok_or("name a file to review")?;
    let request = pb::ReviewRequest {
        files: vec![pb::SourceFile {
            path: "app.py".into(),
            content: std::fs::read(path)?.into(),
            executable: false,
        }],
        ..Default::default()
    };
    for finding in reviewer.review(request).await?.into_inner().findings {
        let place = finding.location.unwrap_or_default();
        println!("{}:{} {}", place.path, place.start_line, finding.rule_id);
    }
    Ok(())
}

fn connect(service: Service) -> Result<Replicas, Box<dyn Error>> {
    let unset = format!("{} is not set", service.address_variable());
    Ok(Target::from_env(service)?.ok_or(unset)?.balanced()?)
}
