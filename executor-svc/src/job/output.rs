//! A running program's output, and the places where it can go.

use bytes::Bytes;

use super::{Aborted, Client, Event, TestResult, replies::Display};

pub enum Output {
    Stdout(Bytes),
    Stderr(Bytes),
    Display(Display),
    Test(Box<TestResult>),
}

/// Where a program's output goes.
pub trait Sink: Send {
    fn accept(&mut self, output: Output) -> impl Future<Output = Result<(), Aborted>> + Send;
}

impl<C: Client> Sink for C {
    async fn accept(&mut self, output: Output) -> Result<(), Aborted> {
        let event = match output {
            Output::Stdout(bytes) => Event::Stdout(bytes),
            Output::Stderr(bytes) => Event::Stderr(bytes),
            Output::Display(display) => Event::Display(display),
            Output::Test(test) => Event::Test(test),
        };
        self.send(event).await
    }
}

/// Output that is kept, and so bounded only by the run's output limit.
#[derive(Default)]
pub struct Captured {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Captured {
    pub fn add(&mut self, output: Output) {
        match output {
            Output::Stdout(bytes) => self.stdout.extend_from_slice(&bytes),
            Output::Stderr(bytes) => self.stderr.extend_from_slice(&bytes),
            Output::Display(_) | Output::Test(_) => {}
        }
    }
}

impl Sink for Captured {
    async fn accept(&mut self, output: Output) -> Result<(), Aborted> {
        self.add(output);
        Ok(())
    }
}
