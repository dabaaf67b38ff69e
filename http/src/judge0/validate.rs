//! Reads a submission from a request, with Judge0's coercions and its words for each fault.

use std::collections::BTreeMap;

use base64::{
    Engine, alphabet,
    engine::{GeneralPurpose, general_purpose::NO_PAD},
};
use serde_json::Value;

use super::{
    languages::{Edition, Language},
    program,
    service::Service,
    settings::Limit,
    submission::{Data, Submission},
};
use crate::{
    access::Account,
    json::{self, Object},
};

const MAX_ARGUMENT_CHARS: usize = 512;
const BLANK: &str = "can't be blank";
const LENIENT: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    NO_PAD.with_decode_allow_trailing_bits(true),
);

/// What is wrong with each field.
pub type Errors = BTreeMap<&'static str, Vec<String>>;

pub struct Validator<'a> {
    pub service: &'a Service,
    pub account: &'a Account,
    pub edition: Edition,
    pub base64: bool,
}

impl Validator<'_> {
    pub fn submission(&self, object: Object) -> Result<Submission, Errors> {
        let mut fields = Fields {
            object,
            errors: Errors::new(),
        };
        let language = self.language(&mut fields);
        let submission = Submission {
            edition: self.edition,
            language_id: language.map_or(0, |language| language.id),
            source_code: self
                .data(&mut fields, "source_code")
                .filter(|source| !source.0.is_empty()),
            stdin: self.data(&mut fields, "stdin"),
            expected_output: self.data(&mut fields, "expected_output"),
            additional_files: fields.words("additional_files").map(|text| decode(&text)),
            compiler_options: fields.arguments("compiler_options"),
            command_line_arguments: fields.arguments("command_line_arguments"),
            callback_url: fields.words("callback_url"),
            limits: Limit::ALL
                .map(|limit| (limit, self.limit(&mut fields, limit)))
                .into(),
            redirect_stderr_to_stdout: fields.flag("redirect_stderr_to_stdout"),
            enable_network: fields.flag("enable_network"),
            enable_per_process_and_thread_time_limit: fields
                .flag("enable_per_process_and_thread_time_limit"),
            enable_per_process_and_thread_memory_limit: fields
                .flag("enable_per_process_and_thread_memory_limit"),
        };
        self.check(&submission, language, &mut fields);
        if fields.errors.is_empty()
            && let Some(language) = language
            && let Err((field, cause)) =
                program::job(&submission, language.mapping, self.service.archive_limits())
        {
            fields.refuse(field, cause);
        }
        if fields.errors.is_empty() {
            Ok(submission)
        } else {
            Err(fields.errors)
        }
    }

    fn check(&self, submission: &Submission, language: Option<Language<'_>>, fields: &mut Fields) {
        let mapping = language.map(|language| language.mapping);
        match (
            mapping.is_some_and(|mapping| mapping.multi_file),
            &submission.source_code,
        ) {
            (true, Some(_)) => fields.refuse("source_code", "must be blank"),
            (true, None) if submission.additional_files.is_none() => {
                fields.refuse("additional_files", BLANK)
            }
            (false, None) if !fields.errors.contains_key("source_code") => {
                fields.refuse("source_code", BLANK)
            }
            _ => {}
        }
        if submission.compiler_options.is_some() && mapping.is_some_and(|mapping| !mapping.compiled)
        {
            fields.refuse(
                "compiler_options",
                "setting compiler options is only allowed for compiled languages",
            );
        }
        if submission.enable_network && self.account.network.is_none() {
            fields.refuse("enable_network", "enabling network is not allowed");
        }
        if let Some(Err(cause)) = submission
            .callback_url
            .as_deref()
            .map(|url| self.service.callbacks.check(url))
        {
            fields.refuse("callback_url", cause);
        }
    }

    fn language(&self, fields: &mut Fields) -> Option<Language<'_>> {
        const FIELD: &str = "language_id";
        let Some(number) = fields.number(FIELD) else {
            fields.errors.entry(FIELD).or_insert(vec![BLANK.into()]);
            return None;
        };
        let id = json::whole(number);
        let cause = match self.service.languages.find(self.edition, id) {
            Some(language) if self.account.allows(&language.mapping.language) => {
                return Some(language);
            }
            Some(_) => "is not allowed for this token",
            None if self.edition.has_archived(id) => "is archived and cannot be used anymore",
            None => "doesn't exist",
        };
        fields.refuse(FIELD, format!("language with id {number} {cause}"));
        None
    }

    fn limit(&self, fields: &mut Fields, limit: Limit) -> f64 {
        let settings = &self.service.settings;
        let value = fields
            .number(limit.name())
            .unwrap_or(settings.default_of(limit));
        if let Err(cause) = settings.check(limit, value) {
            fields.refuse(limit.name(), cause);
        }
        if limit.is_time() {
            value
        } else {
            value.trunc()
        }
    }

    fn data(&self, fields: &mut Fields, name: &'static str) -> Option<Data> {
        let text = fields.text(name)?;
        Some(if self.base64 {
            decode(&text)
        } else {
            Data(text.into())
        })
    }
}

struct Fields {
    object: Object,
    errors: Errors,
}

impl Fields {
    fn refuse(&mut self, name: &'static str, cause: impl Into<String>) {
        self.errors.entry(name).or_default().push(cause.into());
    }

    fn text(&mut self, name: &'static str) -> Option<String> {
        match self.object.remove(name)? {
            Value::String(text) => Some(text),
            Value::Array(_) | Value::Object(_) => {
                self.refuse(name, "must be a string");
                None
            }
            scalar => Some(scalar.to_string()),
        }
    }

    /// Text that is absent if it is blank, as a web form's empty field is.
    fn words(&mut self, name: &'static str) -> Option<String> {
        self.text(name).filter(|text| !text.trim().is_empty())
    }

    fn arguments(&mut self, name: &'static str) -> Option<String> {
        let text = self.words(name)?;
        if text.chars().count() > MAX_ARGUMENT_CHARS {
            self.refuse(
                name,
                format!("is too long (maximum is {MAX_ARGUMENT_CHARS} characters)"),
            );
        }
        Some(text)
    }

    fn number(&mut self, name: &'static str) -> Option<f64> {
        let number = json::number(&self.object.remove(name).filter(|value| value != "")?);
        if number.is_none() {
            self.refuse(name, "is not a number");
        }
        number
    }

    fn flag(&mut self, name: &'static str) -> bool {
        let is_off = |text: &str| {
            ["false", "f", "0", "off"]
                .iter()
                .any(|off| text.eq_ignore_ascii_case(off))
        };
        self.words(name).is_some_and(|text| !is_off(&text))
    }
}

/// Judge0 skips whatever is not in base64's alphabet, such as line breaks.
fn decode(text: &str) -> Data {
    let in_alphabet = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/".contains(byte);
    let mut symbols: Vec<u8> = text.bytes().filter(in_alphabet).collect();
    if symbols.len() % 4 == 1 {
        symbols.pop();
    }
    Data(
        LENIENT
            .decode(symbols)
            .expect("every symbol is in the alphabet")
            .into(),
    )
}
