//! Finds the functions that a user has named.

use super::Name;

const SUGGESTIONS: usize = 4;

/// How alike two names must be, from 0 to 1, for one to be offered for the other.
const LIKENESS: f64 = 0.7;

impl Name {
    /// The name as source code has it: with no template arguments, and none of the suffixes that
    /// compilers give to copies and parts, as in `parse.constprop.0` and `parse.cold`.
    fn as_written(&self) -> String {
        let whole = self.short.split(" [clone ").next().unwrap_or_default();
        let stem = whole.split('.').next().filter(|stem| !stem.is_empty());
        stem.unwrap_or(whole).replace("<…>", "")
    }

    /// Whether `wanted` is how it ends, with its template arguments and perhaps its parameters.
    fn has_part(&self, wanted: &str) -> bool {
        self.full.match_indices(wanted).any(|(place, _)| {
            let (before, after) = (&self.full[..place], &self.full[place + wanted.len()..]);
            (before.is_empty() || before.ends_with([':', ' ']))
                && wanted.contains(['<', '('])
                && (after.is_empty() || after.starts_with('('))
        })
    }

    fn answers_to(&self, wanted: &str) -> bool {
        self.full == wanted || self.short == wanted || self.as_written() == wanted
    }
}

/// Each item whose name is `wanted`, mangled or not. A name without parameters stands for all its
/// overloads, and one without its namespace will do if nothing has exactly that name. The error
/// gives the nearest names.
pub fn find<'a, T>(wanted: &str, named: &'a [(Name, T)]) -> Result<Vec<&'a T>, String> {
    let demangled = Name::of_symbol(wanted.trim()).full;
    let within_scope = format!("::{demangled}");
    let tests: [&dyn Fn(&Name) -> bool; 3] = [
        &|name| name.answers_to(&demangled),
        &|name| name.as_written().ends_with(&within_scope),
        &|name| name.has_part(&demangled),
    ];
    for test in tests {
        let found: Vec<_> = named.iter().filter(|(name, _)| test(name)).map(|(_, it)| it).collect();
        if !found.is_empty() {
            return Ok(found);
        }
    }
    let nearest = nearest(&demangled, named.iter().map(|(name, _)| name));
    let offer = if nearest.is_empty() {
        String::new()
    } else {
        format!(" (nearest: {})", nearest.join(", "))
    };
    Err(format!("there is no function called {wanted:?}{offer}"))
}

fn nearest<'a>(wanted: &str, names: impl Iterator<Item = &'a Name>) -> Vec<String> {
    let wanted = wanted.to_lowercase();
    let likeness = |name: &str| {
        let name = name.to_lowercase();
        let own = name.rsplit("::").next().unwrap_or_default();
        let holds_it = if name.contains(&wanted) { LIKENESS } else { 0.0 };
        let spelling = |name| strsim::normalized_damerau_levenshtein(name, &wanted);
        spelling(&name).max(spelling(own)).max(holds_it)
    };
    let scored = names.map(Name::as_written).map(|name| (likeness(&name), name));
    let mut alike: Vec<_> = scored.filter(|(likeness, _)| *likeness >= LIKENESS).collect();
    alike.sort_by(|a, b| b.0.total_cmp(&a.0).then((a.1.len(), &a.1).cmp(&(b.1.len(), &b.1))));
    alike.dedup();
    alike.iter().take(SUGGESTIONS).map(|(_, name)| name.escape_debug().to_string()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(wanted: &str) -> Result<Vec<usize>, String> {
        let symbols = [
            "parse",
            "parse.cold",
            "_ZN3net4RingIiLi4EE4pushEi",
            "_Z3putc",
            "_Z3puti",
            "_ZN1a3putEv",
        ];
        let named: Vec<_> = symbols.map(Name::of_symbol).into_iter().zip(0..).collect();
        find(wanted, &named).map(|found| found.into_iter().copied().collect())
    }

    #[test]
    fn a_function_is_found_by_any_name_that_a_user_would_know() {
        assert_eq!(found("parse"), Ok(vec![0, 1]));
        assert_eq!(found("parse.cold"), Ok(vec![1]));
        for name in [
            "net::Ring<int, 4>::push(int)",
            "net::Ring::push",
            "Ring::push",
            "push",
            "Ring<int, 4>::push",
            "push(int)",
        ] {
            assert_eq!(found(name), Ok(vec![2]), "{name}");
        }
        assert_eq!(found("put"), Ok(vec![3, 4]));
        assert_eq!(found("put(int)"), Ok(vec![4]));
        assert_eq!(found("_Z3putc"), Ok(vec![3]));
    }

    #[test]
    fn a_slip_gets_the_nearest_names() {
        assert_eq!(
            found("prase").unwrap_err(),
            r#"there is no function called "prase" (nearest: parse)"#
        );
        assert_eq!(found("zebra").unwrap_err(), r#"there is no function called "zebra""#);
    }
}
