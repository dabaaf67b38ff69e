//! `run_jupyter`: one program runs all the cells in IPython, and prints a line of JSON for each.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    fields::{self, Fields, Invalid, Request},
    response::{stage, status},
};
use crate::{
    access::Account,
    json::Object,
    languages::Mappings,
    run::{Ending, Finished},
};

const DRIVER: (&str, &str) = (".notebook.py", include_str!("../../data/notebook.py"));
/// What the driver exits with after a cell has reached `cell_timeout`.
const CELL_TIMEOUT_CODE: i32 = 124;

/// The cells' code can write to the driver's output, so only a line of this shape counts.
#[derive(Serialize, Deserialize)]
struct Cell {
    stdout: String,
    stderr: String,
    display: Vec<Object>,
    error: Vec<Object>,
}

pub fn read(
    mut fields: Fields,
    languages: &Mappings,
    account: &Account,
) -> Result<Request, Invalid> {
    let cells: Vec<String> = fields.required("cells", "list_type")?;
    let kernel: Option<String> = fields.optional("kernel", "string_type")?;
    if kernel.is_some_and(|kernel| kernel != "python3") {
        return Err(Invalid::field(
            "kernel",
            "literal_error",
            "Input should be 'python3'".into(),
        ));
    }
    let mapping = fields::language(languages, account, "kernel", "python")?;
    let (cell_timeout, wall_time) = (
        fields.time("cell_timeout", 0.0)?,
        fields.time("total_timeout", 45.0)?,
    );
    let mut request = fields.into_request(
        mapping,
        (DRIVER.0, DRIVER.1.into()),
        wall_time,
        Duration::MAX,
    )?;
    let input = json!({ "cells": cells, "cell_timeout": cell_timeout.min(wall_time).min(Duration::from_secs(86_400)).as_secs_f64() });
    request.job.stdin = input.to_string().into();
    Ok(request)
}

pub fn describe(finished: Finished) -> Value {
    let Finished {
        stdout,
        stderr,
        ending,
        usage,
        ..
    } = finished.without_compile_stage().with_note_printed();
    let ending = if ending == Ending::Exited(CELL_TIMEOUT_CODE) {
        Ending::TimeLimit
    } else {
        ending
    };
    let lines = stdout.split(|byte| *byte == b'\n');
    let cells: Vec<Cell> = lines
        .filter_map(|line| serde_json::from_slice(line).ok())
        .collect();
    json!({ "status": status(ending), "driver": stage(ending, usage, b"", &stderr), "cells": cells })
}
