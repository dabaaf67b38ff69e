//! The groups of a batch.

use glovebox_common::pb;
use glovebox_runtime::status::invalid;
use tonic::Status;

use super::fields;
use crate::job::{GroupRules, Plan, ScoreAggregation, VerdictAggregation};

const MAX_NAME_BYTES: usize = 1024;

pub fn plan(request: &pb::ExecuteBatchRequest, most: usize) -> Result<Plan, Status> {
    if request.groups.len() > most {
        let cause = format!(
            "there are {} groups, above the limit of {most}",
            request.groups.len()
        );
        return Err(invalid("groups", cause));
    }
    let mut groups = Vec::new();
    for (index, group) in request.groups.iter().enumerate() {
        if group.use_grader && request.grader.is_none() {
            return Err(invalid(
                format!("groups[{index}].use_grader"),
                "there is no `grader`",
            ));
        }
        groups.push(rules(&format!("groups[{index}]"), group)?);
    }
    let of_cases = request.cases.iter().map(|case| case.group.as_str());
    Plan::new(groups, of_cases).map_err(|(field, cause)| invalid(field, cause))
}

/// For a case or a group.
pub fn check_name(field: &str, name: &str) -> Result<(), Status> {
    if name.len() > MAX_NAME_BYTES {
        return Err(invalid(
            field,
            format!("it is longer than {MAX_NAME_BYTES} bytes"),
        ));
    }
    Ok(())
}

fn rules(field: &str, group: &pb::Group) -> Result<GroupRules, Status> {
    let at = |name: &str| format!("{field}.{name}");
    check_name(&at("name"), &group.name)?;
    fields::arguments(&at("grader_args"), &group.grader_args)?;
    for (name, score) in [
        ("max_score", group.max_score),
        ("accepted_case_score", group.accepted_case_score),
        ("rejected_case_score", Some(group.rejected_case_score)),
        ("max_case_score", group.max_case_score),
    ] {
        if score.is_some_and(|score| !score.is_finite()) {
            return Err(invalid(at(name), "it must be a finite number"));
        }
    }
    let verdicts = match fields::enumeration(&at("verdict_aggregation"), group.verdict_aggregation)?
    {
        pb::VerdictAggregation::Unspecified | pb::VerdictAggregation::FirstError => {
            VerdictAggregation::FirstError
        }
        pb::VerdictAggregation::WorstError => VerdictAggregation::WorstError,
        pb::VerdictAggregation::AlwaysAccept => VerdictAggregation::AlwaysAccept,
    };
    let scores = match fields::enumeration(&at("score_aggregation"), group.score_aggregation)? {
        pb::ScoreAggregation::Unspecified | pb::ScoreAggregation::Sum => ScoreAggregation::Sum,
        pb::ScoreAggregation::Min => ScoreAggregation::Min,
        pb::ScoreAggregation::Max => ScoreAggregation::Max,
        pb::ScoreAggregation::Average => ScoreAggregation::Average,
        pb::ScoreAggregation::PassFail => ScoreAggregation::PassFail,
    };
    if scores == ScoreAggregation::PassFail && group.max_score.is_none() {
        return Err(invalid(
            at("max_score"),
            "SCORE_AGGREGATION_PASS_FAIL needs it",
        ));
    }
    Ok(GroupRules {
        name: group.name.clone(),
        stop_on_failure: group.stop_on_failure,
        required_groups: group.required_groups.clone(),
        ignored: group.ignored,
        verdicts,
        accept_if_any_accepted: group.accept_if_any_accepted,
        scores,
        max_score: group.max_score,
        accepted_case_score: group.accepted_case_score,
        rejected_case_score: group.rejected_case_score,
        max_case_score: group.max_case_score,
        requires_checker_score: group.requires_checker_score,
        grader_args: group.use_grader.then(|| group.grader_args.clone()),
    })
}
