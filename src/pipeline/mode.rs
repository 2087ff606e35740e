//! What a placeholder becomes.

use crate::{diagnostic::Report, fill::Source, secret::Secrets};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    /// Its value.
    Fill,
    /// A stand-in. No store is read, but the policy must allow the reference.
    Mask,
    /// A stand-in, once the value is shown to exist and to fit.
    ProveAndMask,
    /// It stays a placeholder. Neither a store nor the policy is asked.
    Leave,
}

impl Mode {
    pub(super) fn reads_stores(self) -> bool {
        matches!(self, Self::Fill | Self::ProveAndMask)
    }

    /// Runs `fill` with what this mode puts in. `None` if it puts in nothing.
    pub(super) fn apply<T>(
        self,
        secrets: &Secrets,
        fill: impl Fn(Source<'_>) -> Result<T, Report>,
    ) -> Result<Option<T>, Report> {
        match self {
            Self::Fill => fill(Source::Values(secrets)).map(Some),
            Self::Mask => fill(Source::Mask).map(Some),
            Self::ProveAndMask => fill(Source::Values(secrets)).and_then(|_| fill(Source::Mask)).map(Some),
            Self::Leave => Ok(None),
        }
    }
}
