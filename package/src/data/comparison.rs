//! The flags of the format's default validator.

use glovebox_client::pb;
use glovebox_common::text::quote;

pub fn options(flags: &[String]) -> Result<pb::ComparisonOptions, String> {
    let mut options = pb::ComparisonOptions {
        ignore_case: true,
        ..Default::default()
    };
    let mut words = flags.iter().flat_map(|flag| flag.split_whitespace());
    while let Some(flag) = words.next() {
        let mut tolerance = || {
            let number = words.next().and_then(|word| word.parse().ok());
            let number = number.filter(|it: &f64| it.is_finite() && *it >= 0.0);
            number.ok_or_else(|| format!("has {flag} without a number of 0 or more after it"))
        };
        match flag {
            "case_sensitive" => options.ignore_case = false,
            "space_change_sensitive" => options.space_sensitive = true,
            "float_absolute_tolerance" => options.absolute_tolerance = Some(tolerance()?),
            "float_relative_tolerance" => options.relative_tolerance = Some(tolerance()?),
            "float_tolerance" => {
                options.absolute_tolerance = Some(tolerance()?);
                options.relative_tolerance = options.absolute_tolerance;
            }
            _ => {
                let flag = quote(flag);
                return Err(format!(
                    "has {flag}, which the default validator does not know"
                ));
            }
        }
    }
    Ok(options)
}
