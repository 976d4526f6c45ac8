//! Folded stacks: a line for each stack, with its frames joined by `;`, then a space and a count.

use std::fmt::Write;

use crate::report::text::printable;
use crate::view::{Frame, FrameKind, View};

/// `view` must be a tree.
pub fn folded(view: &View) -> String {
    let names = Vec::from_iter(view.frames.iter().map(|frame| escaped(&title(frame))));
    let (mut text, mut stack) = (String::new(), Vec::new());
    for row in &view.rows {
        stack.truncate(row.depth);
        stack.push(match row.subject {
            crate::view::Subject::Frame(frame) => names[frame].as_str(),
            crate::view::Subject::Hidden(_) => "[hidden]",
        });
        let count = row.own.counts[view.options.by];
        if count > 0 {
            let _ = writeln!(text, "{} {count}", stack.join(";"));
        }
    }
    text
}

fn title(frame: &Frame) -> String {
    let name = &frame.name.full;
    match (frame.kind, frame.address, &frame.source) {
        (FrameKind::Address, Some(address), _) => format!("{name} ({address:#x})"),
        (FrameKind::Line, _, Some(source)) => format!("{name} ({source})"),
        (FrameKind::Inlined, ..) => format!("{name} (inlined)"),
        _ => name.clone(),
    }
}

/// The format has no escapes. Spaces are safe, except before a final number, which flamegraph.pl
/// takes for the first count of a differential graph.
fn escaped(name: &str) -> String {
    let name = printable(name.trim_matches(' ')).replace(';', ":");
    match name.rsplit_once(' ') {
        _ if name.is_empty() => "[no name]".into(),
        Some((start, end)) if end.chars().all(|it| it.is_ascii_digit() || it == '.') => {
            format!("{start}_{end}")
        }
        _ => name,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_stays_one_frame() {
        let names = ["f(int, char)", "<[u8; 4]>::len", "a 1\nb", "step 2", " "].map(super::escaped);
        assert_eq!(names, ["f(int, char)", "<[u8: 4]>::len", r"a 1\nb", "step_2", "[no name]"]);
    }
}
