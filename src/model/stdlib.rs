//! The standard modules and the examples, which are built into the program.

macro_rules! embedded {
    ($folder:literal: $($name:literal),*) => {
        [$(($name, include_str!(concat!("../../", $folder, "/", $name, ".soc")))),*]
    };
}

/// Each module's name and text.
pub const MODULES: [(&str, &str); 4] = embedded!("stdlib": "wells", "pairs", "networks", "costs");

pub fn module(name: &str) -> Option<&'static str> {
    MODULES.iter().find(|(known, _)| *known == name).map(|(_, text)| *text)
}

/// The name and text of each example that needs no other file. The first is the one to start from.
pub const EXAMPLES: &[(&str, &str)] = &embedded!("examples":
    "starter", "ring", "double_well", "rare_crossing", "slow_crossing", "muller_brown", "opinion", "phi4_chain", "rotor",
    "vortex", "two_targets", "noise_matrix", "quadratic_isotropic", "quadratic_repulsive", "ring_20d", "free_100d"
);
