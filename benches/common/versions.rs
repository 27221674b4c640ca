//! The programs that a benchmark compares.

pub(crate) struct Version {
    pub(crate) name: &'static str,
    pub(crate) program: String,
}

/// This version, and 0.1.0 if `SLUZA_RELEASED` names its program.
pub(crate) fn versions() -> Vec<Version> {
    let current = Version { name: "Sluza", program: env!("CARGO_BIN_EXE_sluza").into() };
    let released = std::env::var("SLUZA_RELEASED").map(|program| Version { name: "Sluza 0.1.0", program });
    [current].into_iter().chain(released).collect()
}
