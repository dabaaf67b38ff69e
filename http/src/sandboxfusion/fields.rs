//! The fields that both routes have, and FastAPI's answer to a bad one.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use glovebox_common::{path::RelativePath, text::quote};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{
    access::Account,
    api::Api,
    json::{self, Object},
    languages::{Mapping, Mappings},
    run::{File, Job, seconds},
};

/// The program's working directory, which is the one place that files can be put in or fetched from.
const WORKING_DIRECTORY: &str = "/work/";

pub struct Request {
    pub job: Job,
    /// How long the run may wait for its turn.
    pub patience: Duration,
    /// Each path as the client spelt it, and as the executor will.
    pub fetch_files: Vec<(String, RelativePath)>,
}

pub struct Fields(Object);

pub struct Invalid {
    field: Option<&'static str>,
    kind: &'static str,
    message: String,
}

impl Fields {
    pub fn new(body: &[u8]) -> Result<Self, Invalid> {
        json::object(body)
            .map(Self)
            .map_err(|cause| Invalid::body("json_invalid", cause))
    }

    /// `kind` is Pydantic's name for the type, such as `string_type`.
    pub fn optional<T: DeserializeOwned>(
        &mut self,
        field: &'static str,
        kind: &'static str,
    ) -> Result<Option<T>, Invalid> {
        let expected = kind.trim_end_matches("_type");
        let wrong = |_| Invalid::field(field, kind, format!("Input should be a valid {expected}"));
        self.0
            .remove(field)
            .map(serde_json::from_value)
            .transpose()
            .map_err(wrong)
    }

    pub fn required<T: DeserializeOwned>(
        &mut self,
        field: &'static str,
        kind: &'static str,
    ) -> Result<T, Invalid> {
        self.optional(field, kind)?
            .ok_or(Invalid::field(field, "missing", "Field required".into()))
    }

    pub fn number(&mut self, field: &'static str, default: f64) -> Result<f64, Invalid> {
        let number = self.0.get(field).map_or(Some(default), json::number);
        number.ok_or(Invalid::field(
            field,
            "float_parsing",
            "Input should be a valid number".into(),
        ))
    }

    pub fn time(&mut self, field: &'static str, default_seconds: f64) -> Result<Duration, Invalid> {
        self.number(field, default_seconds).map(seconds)
    }

    /// Reads `files`, `fetch_files` and `memory_limit_MB`. The entry point is saved as `name`, or under a
    /// longer name if one of the files has that.
    pub fn into_request(
        mut self,
        mapping: &Mapping,
        (name, source): (&str, String),
        wall_time: Duration,
        patience: Duration,
    ) -> Result<Request, Invalid> {
        let sent: Option<BTreeMap<String, Option<String>>> = self.optional("files", "dict_type")?;
        let mut files = Vec::new();
        for (name, content) in sent.into_iter().flatten() {
            let Some(content) = content else { continue };
            let not_base64 =
                |cause| Invalid::field("files", "value_error", format!("{} {cause}", quote(&name)));
            files.push(File::new(
                path("files", &name)?,
                json::base64(&content).map_err(not_base64)?,
            ));
        }
        let mut name = name.to_owned();
        while mapping.command.is_empty() && files.iter().any(|file| file.path.as_str() == name) {
            name.insert_str(0, "run_");
        }
        files.insert(0, File::new(path("code", &name)?, source));

        let wanted: BTreeSet<String> = self
            .optional("fetch_files", "list_type")?
            .unwrap_or_default();
        let resolve = |name: String| path("fetch_files", &name).map(|path| (name, path));
        let fetch_files: Vec<_> = wanted.into_iter().map(resolve).collect::<Result<_, _>>()?;
        let mut job = Job::new(Api::SandboxFusion, mapping, files, wall_time);
        job.collect = fetch_files.iter().map(|(_, path)| path.clone()).collect();
        let mebibytes = self.number("memory_limit_MB", -1.0)?;
        job.memory_bytes = (mebibytes > 0.0).then(|| json::whole(mebibytes * 1_048_576.0));
        Ok(Request {
            job,
            patience,
            fetch_files,
        })
    }
}

/// The language called `name`, if the account may use it. `field` is what chose it.
pub fn language<'a>(
    languages: &'a Mappings,
    account: &Account,
    field: &'static str,
    name: &str,
) -> Result<&'a Mapping, Invalid> {
    let usable = || {
        languages
            .iter()
            .filter(|(_, mapping)| account.allows(&mapping.language))
    };
    usable()
        .find(|(own, _)| *own == name)
        .map(|(_, mapping)| mapping)
        .ok_or_else(|| {
            let names: Vec<_> = usable().map(|(name, _)| format!("'{name}'")).collect();
            Invalid::field(
                field,
                "literal_error",
                format!("Input should be one of {}", names.join(", ")),
            )
        })
}

fn path(field: &'static str, text: &str) -> Result<RelativePath, Invalid> {
    RelativePath::new(text.strip_prefix(WORKING_DIRECTORY).unwrap_or(text)).map_err(|cause| {
        let message = format!(
            "{} is not a file under the working directory {WORKING_DIRECTORY}: {cause}",
            quote(text)
        );
        Invalid::field(field, "value_error", message)
    })
}

impl Invalid {
    pub fn field(field: &'static str, kind: &'static str, message: String) -> Self {
        Self {
            field: Some(field),
            kind,
            message,
        }
    }

    pub fn body(kind: &'static str, message: String) -> Self {
        Self {
            field: None,
            kind,
            message,
        }
    }
}

impl IntoResponse for Invalid {
    fn into_response(self) -> Response {
        let place: Value = ["body"].into_iter().chain(self.field).collect();
        let detail =
            json!({ "detail": [{ "loc": place, "msg": self.message, "type": self.kind }] });
        (StatusCode::UNPROCESSABLE_ENTITY, Json(detail)).into_response()
    }
}
