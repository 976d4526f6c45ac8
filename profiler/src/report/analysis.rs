//! What `analyze` found, as text and as JSON.

use serde_json::{Value, json};

use super::json::{FORMAT, measured};
use super::text::{self, FAINT, Layout, PLAIN, Page, STRONG};
use crate::advice::Advisory;
use crate::profile::{Profile, Scope};
use crate::wording::{counted, exact};

pub struct Analysis<'a> {
    pub profile: &'a Profile,
    /// Each rule's together.
    pub advice: &'a [Advisory<'a>],
    /// How many functions were looked at.
    pub examined: usize,
    /// How many were passed over as the C library's. Absent if the user chose the functions.
    pub in_library: Option<usize>,
}

impl Analysis<'_> {
    pub fn json(&self) -> String {
        let report = json!({
            "format": FORMAT,
            "program": self.profile.program,
            "instruction_set": self.profile.isa.name(),
            "cpu": self.profile.machine.name,
            "settings": self.profile.machine.settings,
            "functions_examined": self.examined,
            "advisories": Value::from_iter(self.advice.iter().map(|it| measured(it, None))),
        });
        format!("{report:#}\n")
    }

    pub fn text(&self, Layout { width, top }: Layout) -> String {
        let (mut page, profile) = (Page::new(width), self.profile);
        let title = format!("{} on the {}, without a run", profile.program, profile.machine.name);
        page.line(&[(STRONG, &title)]);
        let mut summary = format!("Looked at {}", counted(self.examined as u64, "function"));
        if let Some(count @ 1..) = self.in_library {
            summary +=
                &format!(", and not at {} of the C library, which --all adds", exact(count as u64));
        }
        summary += match self.advice {
            [] => ". Nothing stands out.",
            _ => ". Only `porbeagle run` can tell which of these places are hot.",
        };
        page.paragraph((PLAIN, ""), (PLAIN, &summary));
        for rule in self.advice.chunk_by(|a, b| a.rule == b.rule) {
            page.heading(&format!("{} ({})", rule[0].rule, exact(rule.len() as u64)));
            text::list(&mut page, profile, Scope::Whole, rule, top);
        }
        for note in &profile.notes {
            page.blank();
            page.paragraph((PLAIN, ""), (FAINT, &note.message));
        }
        page.finish()
    }
}
