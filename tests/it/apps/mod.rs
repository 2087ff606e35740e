//! `avp apps`, and `avp generate --app NAME`.

mod controller;
pub mod scenario;

#[test]
fn a_monorepo_is_listed_as_argo_cd_would_run_it() {
    scenario::run_all("tests/it/apps/listing.yaml");
}

#[test]
fn what_cannot_be_listed_is_named_and_hides_no_other_app() {
    scenario::run_all("tests/it/apps/bad_input.yaml");
}
