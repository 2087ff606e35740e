//! `avp apps`

use clap::Args;

use crate::{
    diagnostic::{Diagnostic, Report},
    settings::Settings,
};

#[derive(Args)]
#[command(hide = true)]
pub(super) struct Apps {}

impl Apps {
    pub(super) async fn run(self, _environment: Settings) -> Result<(), Report> {
        Err(Diagnostic::input("this build has no `avp apps`").into())
    }
}
