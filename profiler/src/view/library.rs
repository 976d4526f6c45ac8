//! Sorts code into libraries.

use crate::profile::{FunctionRow, Profile};

/// Each image is two libraries, since in a static program only the lack of line information tells
/// the C library from the program's own code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Library {
    Image { index: usize, has_lines: bool },
    Generated,
    System,
}

impl Library {
    pub fn at(profile: &Profile, address: u64) -> Self {
        let has_lines = profile.sources.line(address).is_some();
        let index = profile.images.iter().position(|image| image.addresses.contains(&address));
        index.map_or(Self::Generated, |index| Self::Image { index, has_lines })
    }

    pub fn of(profile: &Profile, function: &FunctionRow) -> Self {
        function.address.map_or(Self::System, |address| Self::at(profile, address))
    }

    pub fn name(self, profile: &Profile) -> String {
        match self {
            Self::Image { index, has_lines: true } => profile.images[index].name.clone(),
            Self::Image { index, .. } => format!("{} (no lines)", profile.images[index].name),
            Self::Generated => "[generated code]".into(),
            Self::System => "[system]".into(),
        }
    }

    /// A name that is easy to type, and the same for every program.
    fn alias(self) -> Option<&'static str> {
        match self {
            Self::Image { has_lines: false, .. } => Some("no-lines"),
            Self::Image { index, .. } => (index == 0).then_some("program"),
            Self::Generated => Some("generated"),
            Self::System => Some("system"),
        }
    }

    /// Those of `all` that a user means by `wanted`.
    pub fn find(profile: &Profile, all: &[Self], wanted: &str) -> Result<Vec<Self>, String> {
        let mut all = all.to_vec();
        all.sort();
        all.dedup();
        let tests: [&dyn Fn(&Self) -> bool; 2] =
            [&|it| it.alias() == Some(wanted.trim()), &|it| it.name(profile) == wanted.trim()];
        let mut found = tests.iter().map(|test| Vec::from_iter(all.iter().copied().filter(test)));
        found.find(|found| !found.is_empty()).ok_or_else(|| {
            let names = all.iter().map(|it| it.alias().map_or(it.name(profile), String::from));
            let names = Vec::from_iter(names).join(", ");
            format!("no library called {wanted:?} ran: use one of {names}")
        })
    }
}
