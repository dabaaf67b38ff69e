//! What programs call in the client libraries.

use std::time::Duration;

use glovebox_client::{Channel, Code, Error, Replicas, Service, Status, Target, pb};

use crate::{
    release::{in_repository, releases},
    site::REVIEWER,
    support::{Server, command, succeed},
};

#[test]
fn the_python_package_has_every_name_and_parameter() {
    let lister = in_repository("tests/compatibility/lists/python_names.py");
    let today = succeed(command("python3").arg(lister).arg(in_repository("python")));
    for release in releases() {
        release.assert_still_listed("recorded/python-names.txt", &today);
    }
}

/// Uses everything that the crate made public in eb8c0b0. If it stops compiling, mend the crate.
#[tokio::test]
async fn a_program_written_for_the_first_rust_client_compiles_and_works() {
    let server = Server::start(REVIEWER, Service::Reviewer, "");
    let [ca, cert, key] = ["ca.pem", "client.pem", "client.key"].map(|it| server.pki.path(it));
    let target = Target::new(Service::Reviewer, "portless", ca, cert, key)
        .identity("spiffe://glovebox/reviewer")
        .patience(Duration::from_secs(60));
    let error: Error = target.balanced().err().unwrap();
    let part = match &error {
        Error::Address(part) | Error::Credentials(part) => part.as_str(),
        Error::Connect { address, cause: _ } => address,
        Error::MissingVariable {
            missing,
            address_variable: _,
        } => missing,
        _ => "",
    };
    assert_eq!(part, "portless", "{error}");

    let target = target.at(&server.address);
    assert_eq!(target.address(), server.address);
    let channels: [Channel; 2] = [
        target.connect().await.unwrap(),
        target.connect_lazy().unwrap(),
    ];
    for channel in channels.clone() {
        let listed = glovebox_client::reviewer(channel)
            .list_rules(pb::ListRulesRequest::default())
            .await;
        assert!(!listed.unwrap().get_ref().rules.is_empty());
    }
    let [channel, _] = channels;
    let wrong = glovebox_client::executor(channel)
        .list_languages(pb::ListLanguagesRequest::default())
        .await;
    assert_eq!(wrong.unwrap_err().code(), Code::Unimplemented);

    let replicas: Replicas = target.balanced().unwrap();
    replicas.locate_session("session", &server.address);
    let empty = glovebox_client::reviewer(replicas)
        .review(pb::ReviewRequest::default())
        .await;
    let refusal: Status = empty.unwrap_err();
    assert_eq!(
        glovebox_client::reason(&refusal).unwrap(),
        "INVALID_ARGUMENT"
    );
    assert!(glovebox_client::never_started(&refusal));

    let _: fn(Service) -> Result<Option<Target>, Error> = Target::from_env;
    let variables = [Service::Executor, Service::Reviewer].map(Service::address_variable);
    assert_eq!(variables, ["GLOVEBOX_EXECUTOR", "GLOVEBOX_REVIEWER"]);
}
