//! The bounds that keep one repo from hurting the others. `docs/limits.md` lists them.

use bytesize::ByteSize;

use crate::{
    diagnostic::{Diagnostic, Kind},
    settings::Settings,
};

const MIB: u64 = 1 << 20;

/// One bound, which knows how to refuse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Limit {
    pub(crate) max: u64,
    setting: &'static str,
    what: &'static str,
    bytes: bool,
}

impl Limit {
    const fn size(setting: &'static str, what: &'static str, max: u64) -> Self {
        Self { max, setting, what, bytes: true }
    }

    const fn count(setting: &'static str, what: &'static str, max: u64) -> Self {
        Self { max, setting, what, bytes: false }
    }

    pub(crate) fn check(&self, amount: usize) -> Result<(), Diagnostic> {
        if amount as u64 > self.max { Err(self.exceeded()) } else { Ok(()) }
    }

    pub(crate) fn exceeded(&self) -> Diagnostic {
        let max = if self.bytes { ByteSize(self.max).to_string() } else { self.max.to_string() };
        Diagnostic::new(Kind::Limit, format!("{} is over the limit of {max}", self.what))
            .help(format!("if that much is needed, the operator can raise {}", self.setting))
    }

    fn adjust(&mut self, settings: &Settings) -> Result<(), Diagnostic> {
        let given =
            if self.bytes { settings.size(self.setting)? } else { settings.parse(self.setting, "a whole number")? };
        self.max = given.unwrap_or(self.max);
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Limits {
    pub(crate) upload: Limit,
    pub(crate) unpacked: Limit,
    pub(crate) files: Limit,
    pub(crate) render_output: Limit,
    pub(crate) render_memory: Limit,
    pub(crate) nodes: Limit,
    pub(crate) nesting: Limit,
    pub(crate) aliases: Limit,
    pub(crate) encodings: Limit,
    pub(crate) dependencies: Limit,
    pub(crate) placeholders: Limit,
    pub(crate) secrets: Limit,
    pub(crate) secret_size: Limit,
    pub(crate) filled_output: Limit,
    pub(crate) queue: Limit,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            upload: Limit::size("AVP_MAX_UPLOAD_SIZE", "the upload's size", 512 * MIB),
            unpacked: Limit::size("AVP_MAX_UNPACKED_SIZE", "the repo's unpacked size", 1024 * MIB),
            files: Limit::count("AVP_MAX_FILES", "the number of files", 200_000),
            render_output: Limit::size("AVP_MAX_RENDER_SIZE", "the size of the rendered manifests", 32 * MIB),
            render_memory: Limit::size("AVP_MAX_RENDER_MEMORY", "the renderer's memory", 1024 * MIB),
            nodes: Limit::count("AVP_MAX_NODES", "the number of values in one document", 250_000),
            nesting: Limit::count("AVP_MAX_DEPTH", "the nesting depth", 100),
            aliases: Limit::size("AVP_MAX_ALIAS_SIZE", "what YAML aliases expand to", 16 * MIB),
            encodings: Limit::count("AVP_MAX_ENCODING_DEPTH", "the depth of encodings and embedded documents", 10),
            dependencies: Limit::count("AVP_MAX_DEPENDENCIES", "the number of dependencies or values files", 200),
            placeholders: Limit::count("AVP_MAX_PLACEHOLDERS", "the number of placeholders in one render", 100_000),
            secrets: Limit::count("AVP_MAX_SECRETS", "the number of secrets in one render", 1000),
            secret_size: Limit::size("AVP_MAX_SECRET_SIZE", "the size of a store's answer", 8 * MIB),
            filled_output: Limit::size("AVP_MAX_FILLED_SIZE", "the size of the filled manifests", 64 * MIB),
            queue: Limit::count("AVP_MAX_QUEUE", "the number of calls waiting", 500),
        }
    }
}

impl Limits {
    pub(crate) fn read(settings: &Settings) -> Result<Self, Diagnostic> {
        let mut limits = Self::default();
        let Self {
            upload,
            unpacked,
            files,
            render_output,
            render_memory,
            nodes,
            nesting,
            aliases,
            encodings,
            dependencies,
            placeholders,
            secrets,
            secret_size,
            filled_output,
            queue,
        } = &mut limits;
        for limit in [
            upload,
            unpacked,
            files,
            render_output,
            render_memory,
            nodes,
            nesting,
            aliases,
            encodings,
            dependencies,
            placeholders,
            secrets,
            secret_size,
            filled_output,
            queue,
        ] {
            limit.adjust(settings)?;
        }
        Ok(limits)
    }
}
