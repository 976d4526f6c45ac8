//! A comparison in GitHub's Markdown.

use super::{FIGURES, describe, tables};
use crate::compare::Comparison;
use crate::report::text::printable;

/// A code span, in which nothing is markup, a link or a mention.
fn literal(text: &str) -> String {
    let text = printable(text);
    let longest = text.split(|it| it != '`').map(str::len).max().unwrap_or(0);
    let (fence, space) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
    format!("{fence}{space}{text}{space}{fence}")
}

/// A bar ends a cell even inside a code span.
fn row(cells: impl IntoIterator<Item = String>) -> String {
    String::from_iter(cells.into_iter().map(|cell| format!("| {} ", cell.replace('|', r"\|"))))
        + "|\n"
}

pub fn markdown(comparison: &Comparison, top: usize) -> String {
    let outcome = match comparison.verdicts.iter().filter(|it| !it.passed).count() {
        _ if comparison.verdicts.is_empty() => "what changed",
        0 => "no regression",
        _ => "regression",
    };
    let mut text = format!("### Porbeagle: {outcome}\n\n");
    for (side, profile) in ["Old", "New"].into_iter().zip(comparison.profiles) {
        text += &format!("- {side}: {}\n", literal(&describe(profile)));
    }
    for caveat in comparison.caveats() {
        text += &format!("- **Note:** {}\n", literal(&caveat.replace('`', "")));
    }
    for verdict in &comparison.verdicts {
        let lead = if verdict.passed { "Pass" } else { "**Fail**" };
        text += &format!("- {lead}: {}\n", literal(&verdict.to_string()));
    }
    for table in tables(comparison, top) {
        let (subject, remark) = table.heads;
        text += &format!("\n#### {}\n\n", table.title);
        text += &row([subject].into_iter().chain(FIGURES).chain(remark).map(Into::into));
        text += &row(["---"]
            .into_iter()
            .chain(FIGURES.map(|_| "--:"))
            .chain(remark.map(|_| "---"))
            .map(Into::into));
        for line in &table.rows {
            let subject = &line.subjects[0];
            let subject = if table.has_names { literal(subject) } else { subject.clone() };
            text += &row([subject]
                .into_iter()
                .chain(line.figures())
                .chain(remark.map(|_| line.remark.clone())));
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_text_in_its_cell() {
        assert_eq!(row([literal("operator|<b>\n@x")]), "| `operator\\|<b>\\n@x` |\n");
        assert_eq!(literal("`a``"), "``` `a`` ```");
    }
}
