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
